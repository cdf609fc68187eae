// How the benchmark takes and shows its figures.
import assert from "node:assert/strict";
import { setImmediate as turn } from "node:timers/promises";
import Table from "cli-table3";
import { createClient } from "ticketd/client";
import { defer } from "../support/resources.js";
import { percentile } from "../support/statistics.js";

export const STRATEGIES = { "auto-increment": "orders", Snowflake: "default" };

export const median = (values) => percentile(values, 0.5);

/** The compiled client, as users run it. */
export function clientOf(...servers) {
  const client = createClient({ servers: servers.map(({ address }) => address) });
  defer(() => client.close());
  return client;
}

/** Runs the sides in turn: once to warm up, then `rounds` times. Gives each side's results. */
export async function inTurn(rounds, sides) {
  const results = sides.map(() => []);
  for (let round = 0; round <= rounds; round++) {
    for (const [at, side] of sides.entries()) {
      const result = await side();
      if (round > 0) results[at].push(result);
    }
  }
  return results;
}

/** One server's IDs increase, so one comparison an ID shows that none repeats. */
export function orderCheck() {
  let last = 0n;
  return (id) => {
    if (!(id > last)) assert.fail(`${id} (a ${typeof id}) came after ${last}`);
    last = id;
  };
}

/** Calls a second, from callers that each wait for one answer before the next call. */
export async function closedLoop(callers, call, forMs = 2000) {
  const check = orderCheck();
  let [count, over] = [0, false];
  const startedMs = performance.now();
  setTimeout(() => (over = true), forMs);
  const caller = async () => {
    for (; !over; count++) check(await call());
  };
  await Promise.all(Array.from({ length: callers }, caller));
  return (1000 * count) / (performance.now() - startedMs);
}

/**
 * Makes calls on a fixed schedule, answered or not, and gives each one's time from when it was due.
 * It spins between calls, since a timer would add up to a millisecond of its own.
 */
export async function openLoop(perSecond, forMs, call) {
  const waitsMs = new Float64Array((perSecond * forMs) / 1000);
  const check = orderCheck();
  const startedMs = performance.now();
  let [sent, answered] = [0, 0];
  while (answered < waitsMs.length) {
    const due = Math.min(waitsMs.length, ((performance.now() - startedMs) * perSecond) / 1000);
    for (; sent < due; sent++) {
      const dueMs = startedMs + (1000 * sent) / perSecond;
      call().then((id) => {
        waitsMs[answered++] = performance.now() - dueMs;
        check(id);
      });
    }
    await turn();
  }
  return waitsMs;
}

export const figure = (value) =>
  value.toLocaleString("en-US", { maximumSignificantDigits: Math.abs(value) < 1000 ? 3 : 4 });

/** Prints a table. Its last column says whether the row's target holds. Returns whether all do. */
export function report(title, head, rows) {
  const table = new Table({ head: [...head, ""], style: { head: [], border: [], compact: true } });
  const verdicts = new Map([
    [true, "holds"],
    [false, "SHORT"],
  ]);
  for (const row of rows) {
    table.push(
      row.map((cell) => (typeof cell === "number" ? figure(cell) : (verdicts.get(cell) ?? cell))),
    );
  }
  console.log(`\n${title}\n${table}`);
  return rows.every((row) => row.at(-1) !== false);
}
