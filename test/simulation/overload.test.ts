import { expect, test, vi } from "vitest";
import { Turns } from "../../server/core/quorum/turns.js";
import { defineGapless } from "../../server/core/strategies/gapless/definition.js";
import { defer } from "../support/resources.js";
import { simulateOverload } from "./overload.js";
import { steadily } from "./steady-world.js";

const SEEDS = Array.from({ length: Number(process.env.OVERLOAD_SEEDS ?? 4) }, (_, seed) => seed);

test.each(SEEDS)("an overloaded server keeps its rate and recovers, seed %i", async (seed) => {
  expect((await simulateOverload(seed)).served).toBeGreaterThan(100);
});

test("without turns, its nodes are busy with rounds whose callers have gone", async () => {
  const spy = vi.spyOn(Turns.prototype, "run").mockImplementation((_, work) => work());
  defer(() => spy.mockRestore());
  await expect(simulateOverload(0)).rejects.toThrow(/it served \d+ calls/);
});

test("a scope with more calls than it can number in time refuses the excess, and no other's", () =>
  steadily(async (world) => {
    const { catalog, registry, process } = await world.start();
    await catalog.create(defineGapless("invoices", {}));
    const numbers = await registry.numbers("invoices");
    world.latencyMs = () => 100;
    let keys = 0;
    const assign = async (scope, count) => {
      const calledMs = process.monotonicMs();
      const requests = Array.from({ length: count }, () => ({ scope, key: `k${keys++}` }));
      const results = await numbers.assign(requests, { name: "", deadlineMs: calledMs + 2000 });
      return [results.at(-1).reason ?? "served", process.monotonicMs() - calledMs];
    };
    for (let round = 0; round < 2; round++) await assign("busy", 1);
    const busy = Array.from({ length: 10 }, () => assign("busy", 1000));
    const [outcome, tookMs] = await assign("calm", 1);
    expect([outcome, tookMs < 1000]).toEqual(["served", true]);
    const outcomes = await Promise.all(busy);
    expect(outcomes.slice(0, 3).map(([reason]) => reason)).toEqual(Array(3).fill("served"));
    expect(outcomes.slice(5)).toEqual(Array(5).fill(["TOO_MANY_WAITING", 0]));
  }));
