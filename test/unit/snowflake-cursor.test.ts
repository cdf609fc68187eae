import fc from "fast-check";
import { expect, test } from "vitest";
import { idsOf } from "../../client/common/blocks/block.js";
import { SnowflakeCursor } from "../../server/core/strategies/snowflake/cursor.js";
import { defineSnowflake } from "../../server/core/strategies/snowflake/definition.js";
import { isIncreasing } from "../support/ledger.js";
import { decodeSnowflake } from "../../client/codec/index.js";

const NOW = Date.UTC(2026, 5, 1);

function cursorOf(options, endMs = NOW + 1e6) {
  const definition = defineSnowflake("s", options, NOW);
  const cursor = new SnowflakeCursor(definition, 0);
  cursor.changeOver({ worker: 9, startMs: NOW, endMs });
  return { cursor, decode: (id) => decodeSnowflake(id, definition) };
}

test("IDs increase, stay in the window and lead by at most a second, whatever is asked", () => {
  const step = fc.record({
    count: fc.integer({ min: 1, max: 1500 }),
    waitMs: fc.nat(600),
    worker: fc.nat(40),
  });
  fc.assert(
    fc.property(fc.array(step), (steps) => {
      const bits = { time: 41, datacenter: 0, worker: 4, counter: 2 };
      const { cursor, decode } = cursorOf({ bits }, NOW + 1500);
      let [nowMs, last] = [NOW, 0n];
      for (const { count, waitMs, worker } of steps) {
        nowMs += waitMs;
        if (worker < 16) cursor.changeOver({ worker, startMs: nowMs, endMs: nowMs + 1500 });
        const blocks = cursor.take(count, nowMs);
        if ("needs" in blocks) continue;
        const ids = idsOf(blocks);
        expect(ids.length === count && isIncreasing(ids, last)).toBe(true);
        last = ids.at(-1);
        expect(+decode(ids[0]).time).toBeGreaterThanOrEqual(nowMs);
        expect(+decode(last).time).toBeLessThanOrEqual(Math.min(nowMs + 1000, cursor.window.endMs));
        expect(decode(last).worker).toBe(cursor.window.worker);
      }
    }),
  );
});

test("more IDs than a millisecond holds run on into the next", () => {
  const { cursor, decode } = cursorOf({});
  const ids = idsOf(cursor.take(10_000, NOW));
  expect(new Set(ids).size).toBe(10_000);
  expect(decode(ids.at(-1))).toMatchObject({ time: new Date(NOW + 2), counter: 9999 % 4096 });
});

test("one ID every few milliseconds fills sixteen shards evenly", () => {
  const { cursor } = cursorOf({});
  const shards = Array(16).fill(0);
  for (let n = 0; n < 1600; n++) shards[cursor.take(1, NOW + 3 * n)[0].first % 16n]++;
  expect(shards).toEqual(Array(16).fill(100));
});

test("no ID is 0, even on worker 0 at the epoch", () => {
  const cursor = new SnowflakeCursor(defineSnowflake("s", { epochMs: NOW }, NOW), 0);
  cursor.changeOver({ worker: 0, startMs: NOW, endMs: NOW + 10 });
  expect(cursor.take(1, NOW)[0].first).toBeGreaterThan(0n);
});

test("with longer ticks, only those that lie wholly inside the window are used", () => {
  const window = fc.record({
    afterMs: fc.nat(200),
    lengthMs: fc.nat(300),
    tickMs: fc.integer({ min: 2, max: 100 }),
    counterFirst: fc.boolean(),
  });
  fc.assert(
    fc.property(window, ({ afterMs, lengthMs, ...layout }) => {
      const definition = defineSnowflake(
        "s",
        { ...layout, bits: { time: 39, datacenter: 0, worker: 16, counter: 1 } },
        NOW,
      );
      const cursor = new SnowflakeCursor(definition, 0);
      const [startMs, endMs] = [NOW + afterMs, NOW + afterMs + lengthMs];
      cursor.changeOver({ worker: 258, startMs, endMs });
      const ids = [];
      for (let blocks; !("needs" in (blocks = cursor.take(2, startMs)));)
        ids.push(...idsOf(blocks));
      const { epochMs, tickMs } = definition;
      const wholeTicks =
        Math.floor((endMs + 1 - epochMs) / tickMs) - Math.ceil((startMs - epochMs) / tickMs);
      expect([ids.length, isIncreasing(ids)]).toEqual([2 * Math.max(0, wholeTicks), true]);
      for (const { time, worker } of ids.map((id) => decodeSnowflake(id, definition))) {
        expect([worker, +time >= startMs, +time + tickMs - 1 <= endMs]).toEqual([258, true, true]);
      }
    }),
  );
});
