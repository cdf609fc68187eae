// The wide search, which goes by no pinned seed.
import { expect, test } from "vitest";
import { DEFENCES, findSeed } from "../defences/defences.js";

test.each(Object.keys(DEFENCES))(
  "without the %s, the simulation finds the fault",
  (name) => expect(findSeed(name)).resolves.toBeTypeOf("number"),
  900_000,
);
