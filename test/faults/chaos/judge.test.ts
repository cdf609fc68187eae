import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { tempDirectory } from "../../support/resources.js";
import { FaultLog } from "./fault-log.js";
import { judge, judgeGapless, judgeOrder } from "./judge.js";

test("the judge finds a repeat across clients, within its sequence only, past a torn write", () => {
  const records = tempDirectory();
  const record = (name, ...ids) => appendFileSync(join(records, name), BigInt64Array.from(ids));
  const high = 2n ** 62n;
  record("0.orders", 1n, high, high + 1n);
  record("1.orders", high + 2n, high);
  record("1.events", 1n, high);
  appendFileSync(join(records, "1.events"), "cut");
  expect(judge(records, "orders")).toEqual({ ids: 5, repeats: 1 });
  expect(judge(records, "events")).toEqual({ ids: 2, repeats: 0 });
});

// A call is its start, its end, its first ID and its last. Each list is one client's.
test.each([
  ["one after another", [[0, 1, 1, 1]], [[2, 3, 2, 5]], 0],
  ["lower, but overlapping", [[0, 5, 9, 9]], [[4, 6, 1, 1]], 0],
  ["lower, from the instant that the other ended", [[0, 5, 9, 9]], [[5, 6, 1, 1]], 0],
  ["lower, on another client", [[0, 5, 9, 9]], [[6, 7, 8, 8]], 1],
  ["inside an earlier batch", [[0, 1, 1, 9]], [[2, 3, 5, 12]], 1],
  [
    "lower than any but the last to end",
    [
      [1, 2, 9, 9],
      [0, 3, 1, 1],
    ],
    [[4, 5, 5, 5]],
    1,
  ],
  [
    "lower, while a long call is under way",
    [
      [0, 99, 1, 1],
      [1, 2, 9, 9],
    ],
    [[3, 4, 5, 5]],
    1,
  ],
])("the judge of order, on calls that are %s", (_, one, other, outOfOrder) => {
  const records = tempDirectory();
  for (const [at, calls] of [one, other].entries()) {
    // The last two words are a call that a kill cut short.
    const words = BigInt64Array.from([...calls.flat(), 100, 101], BigInt);
    appendFileSync(join(records, `${at}.invoices-calls`), words);
  }
  expect(judgeOrder(records, "invoices")).toEqual({ calls: one.length + other.length, outOfOrder });
});

test("the judge of gapless numbers reads every client's calls, past a torn write", () => {
  const records = tempDirectory();
  const line = (key) => JSON.stringify({ scope: "s", key, number: "1", startedAt: 0, endedAt: 1 });
  appendFileSync(join(records, "0.receipts-numbers"), `${line("a")}\n{"sco`);
  const ledger = [{ scope: "s", key: "a", number: 1n }];
  expect(judgeGapless(records, "receipts", ledger)).toEqual({ calls: 1, faults: [] });
  appendFileSync(join(records, "1.receipts-numbers"), `${line("b")}\n`);
  expect(judgeGapless(records, "receipts", ledger).faults.join()).toContain("has two keys");
});

test("a failed call is excused only by a fault of its time that can cause its reason", () => {
  const second = 1e9;
  const faults = new FaultLog();
  faults.began("step clock", 10 * second);
  faults.began("stranger", 10 * second);
  faults.allMended(20 * second);
  const explains = (reason, start, end) =>
    faults.explains({ reason, start: start * second, end: end * second });
  expect(explains("CLOCK_OUT_OF_LINE", 9, 11)).toBe(true);
  expect(explains("CLOCK_OUT_OF_LINE", 8, 9)).toBe(false);
  expect(explains("CLOCK_OUT_OF_LINE", 30, 31)).toBe(false);
  expect(explains("NO_SERVER", 12, 13)).toBe(false);
  expect(explains("WRONG_CLUSTER", 12, 13)).toBe(false);
});
