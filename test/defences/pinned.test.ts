// With each defence taken out, the simulation finds the fault that it is there for.
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { DEFENCES, exposes } from "./defences.js";

const SEEDS = JSON.parse(readFileSync(new URL("seeds.json", import.meta.url), "utf8"));

test.each(Object.keys(DEFENCES))("without the %s, its seed shows the fault", async (name) => {
  const cure = "A change can shift what a seed does: `npm run defences:pin` finds another";
  expect(await exposes(name, SEEDS[name] ?? 0), cure).toBe(true);
});
