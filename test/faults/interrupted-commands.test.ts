// test/release/ has every node command.
import { test } from "vitest";
import { programs } from "../support/programs.js";
import { expectSoundAfterEachKill } from "./interruptions.js";

test.skipIf(!programs.postgres).for(["remove", "recover"])(
  "%s, killed after any of its writes and run again, ends in a sound state",
  (name) => expectSoundAfterEachKill(name),
);
