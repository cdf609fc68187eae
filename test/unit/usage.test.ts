import { Histogram, Registry } from "prom-client";
import { expect, test } from "vitest";
import { Latency } from "../../server/monitor/latency.js";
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

test("the histogram of calls has the lines that prom-client's would have", async () => {
  const [latency, registry] = [new Latency(), new Registry()];
  const reference = new Histogram({
    name: "ticketd_request_duration_seconds",
    help: "From arrival to answer",
    labelNames: ["method", "size"],
    buckets: [0.0001, 0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10],
    registers: [registry],
  });
  for (const [method, count, size] of [
    ["Next", 1, "small"],
    ["NextBatch", 1000, "small"],
    ["NextBatch", 1001, "bulk"],
  ]) {
    for (const seconds of [0, 0.0001, 0.003, 10, 11]) {
      latency.observe(method, count, seconds);
      reference.observe({ method, size }, seconds);
    }
  }
  expect(latency.render()).toBe(await registry.metrics());
});
