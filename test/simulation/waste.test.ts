import { afterEach, expect, test, vi } from "vitest";
import { Pace } from "../../server/core/quorum/pace.js";
import { Grants } from "../../server/core/strategies/ordered/grants.js";
import { simulateWaste } from "./waste.js";

afterEach(() => vi.restoreAllMocks());

async function runSeeds(count, options) {
  const costs = [];
  for (let seed = 0; seed < count; seed++) costs.push(...(await simulateWaste(seed, options)));
  return costs;
}

test("a fault skips a bounded count of numbers, and the verdict is what a call gets", async () => {
  const costs = await runSeeds(Number(process.env.WASTE_SEEDS ?? 20));
  expect(costs.some((cost) => cost > 0)).toBe(true);
});

test("without probes, callers that retry spend numbers for as long as a fault lasts", async () => {
  const { ask } = Grants.prototype;
  vi.spyOn(Grants.prototype, "ask").mockImplementation(function (panel, count, bounds) {
    return ask.call(this, panel, Math.max(1, count), bounds);
  });
  await expect(runSeeds(30)).rejects.toThrow(/skipped \d+ numbers/);
});

test("without the callers' deadlines, so do those that give up before a slow node answers", async () => {
  vi.spyOn(Pace.prototype, "note").mockReturnValue();
  await expect(runSeeds(30, { ailments: ["slow"] })).rejects.toThrow(/slow.*skipped \d+ numbers/);
});
