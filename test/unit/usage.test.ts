import { expect, test } from "vitest";
import { Usage } from "../../server/monitor/usage.js";

test("IDs by caller and sequence take a bounded number of series, and none is lost", () => {
  let nowMs = 0;
  const usage = new Usage(() => nowMs);
  for (let at = 0; at < 50_000; at++) usage.issued(`caller${at % 3}`, `s${at}`, 2);
  const uses = usage.list();
  expect(uses).toHaveLength(1003);
  expect(uses.reduce((sum, { issued }) => sum + issued, 0)).toBe(100_000);
  expect(uses.filter(({ sequence }) => sequence === "(other)")).toHaveLength(3);

  // Pairs that have fallen out of use make room for a newcomer.
  usage.issued("caller1", "s1", 5);
  nowMs += 600_000;
  usage.issued("runaway", "orders", 9);
  expect(usage.list()).toContainEqual({ caller: "runaway", sequence: "orders", issued: 9 });
  expect(usage.list()).toContainEqual({ caller: "caller1", sequence: "s1", issued: 7 });
  expect(usage.list()).toHaveLength(5);
});
