import fc from "fast-check";
import { expect, test } from "vitest";
import { defineAutoIncrement } from "../../server/core/strategies/auto-increment/definition.js";
import { defineSnowflake } from "../../server/core/strategies/snowflake/definition.js";
import {
  countWorkers,
  formatWorkers,
  ownerOf,
  parseWorkers,
} from "../../server/core/strategies/snowflake/workers.js";
import { addressOf } from "../../server/postgres/url.js";

const NOW = Date.UTC(2026, 5, 1);
const BITS = { time: 41, datacenter: 5, worker: 5, counter: 12 };

test.each([
  [{ bits: { ...BITS, time: 42 } }, /add up to 64, and the limit is 63/],
  [{ bits: { ...BITS, worker: -1 } }, /at least 0/],
  [{ bits: { ...BITS, time: 20 } }, /ran out on 2026-01-01/],
  [{ epochMs: NOW + 1 }, /not in the future/],
  [{ workers: "0-1024" }, /0 to 1023/],
  [{ workers: "9-3" }, /runs backwards/],
  [{ workers: "a" }, /neither a number nor a range/],
  [{ maxWindowMs: 10 }, /from 1s to 24h/],
])("a Snowflake sequence with %j is refused, naming the limit", (options, message) => {
  expect(() => defineSnowflake("s", options, NOW)).toThrow(message);
});

test("an auto-increment sequence starts between 1 and its maximum", () => {
  expect(() => defineAutoIncrement("s", { start: 0n })).toThrow(/start must be from 1/);
  expect(() => defineAutoIncrement("s", { start: 11n, max: 10n })).toThrow(/the maximum, 10/);
});

test("a name is not tidied, but the tidy one is suggested", () => {
  expect(() => defineAutoIncrement(" Orders", {})).toThrow(/Did you mean "orders"/);
});

test("a list of worker numbers has one spelling", () => {
  expect(formatWorkers(parseWorkers(" 44 - 1023, 0-10,11-31, 5,", BITS))).toBe("0-31,44-1023");
});

test("counting worker numbers agrees with listing them", () => {
  fc.assert(
    fc.property(fc.nat(60), fc.nat(60), fc.integer({ min: 2, max: 8 }), (first, length, step) => {
      const numbers = Array.from({ length: length + 1 }, (_, at) => first + at);
      const free = numbers.filter((n) => ownerOf(n, step) === step && n !== 8);
      expect(countWorkers([[first, first + length]], { step, offsets: [step] }, [8])).toBe(
        free.length,
      );
    }),
  );
});

test.each([
  "mysql://u:hunter2@h/db",
  "postgres://u:hun/ter2@h/db",
  "postgres://u:hunter2@a,b/db",
  "postgres://u:hunter2@h:port/db",
])("the bad URL %s is refused without its password", (url) => {
  expect(() => addressOf(url)).toThrow(/^a database URL (?!.*ter2)/);
});
