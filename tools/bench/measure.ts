// How the benchmark takes and shows its figures.
import assert from "node:assert/strict";
import { setImmediate as turn } from "node:timers/promises";
import Table from "cli-table3";
import { createClient } from "ticketd/client";
import { Ledger } from "../../test/support/ledger.js";
import { steadily } from "../../test/support/pace.js";
import { defer } from "../../test/support/resources.js";
import { percentile } from "../../test/support/statistics.js";
import { ADMIN_TOKEN } from "../../test/support/ticketd.js";

export const STRATEGIES = { "auto-increment": "orders", Snowflake: "default" };

export const MAX_MEMORY_MB = 350;
/** A shared machine's speed drifts within a second, so two rates are taken in many short turns. */
export const TURN_MS = 250;
const TURNS_A_ROUND = 6;

export const median = (values) => percentile(values, 0.5);

/** The compiled client, as users run it. */
export function clientOf(...servers) {
  const client = createClient({
    servers: servers.map(({ address }) => address),
    token: ADMIN_TOKEN,
  });
  defer(() => client.close());
  return client;
}

/** Runs the sides in turn: once to warm up, then `rounds` times. Gives each side's results. */
export async function inTurn(rounds, sides, { warmUp = true } = {}) {
  const results = sides.map(() => []);
  for (let round = warmUp ? 0 : 1; round <= rounds; round++) {
    for (const [at, side] of sides.entries()) {
      const result = await side();
      if (round > 0) results[at].push(result);
    }
  }
  return results;
}

/** As `inTurn`, for sides that each give a short turn's rate. A round is the mean of several. */
export async function ratesInTurn(rounds, sides) {
  const results = await inTurn((1 + rounds) * TURNS_A_ROUND, sides, { warmUp: false });
  return results.map((rates) =>
    Array.from({ length: rounds }, (_, round) => {
      const turns = rates.slice((1 + round) * TURNS_A_ROUND, (2 + round) * TURNS_A_ROUND);
      return turns.reduce((sum, rate) => sum + rate) / TURNS_A_ROUND;
    }),
  );
}

/** One server's IDs increase, so one comparison an ID shows that none repeats. */
export function orderCheck() {
  let last = 0n;
  return (id) => {
    if (!(id > last)) assert.fail(`${id} (a ${typeof id}) came after ${last}`);
    last = id;
  };
}

/** For IDs that come in no order. It gathers them in batches, so as to cost the callers little. */
export function repeatCheck() {
  const [ledger, batch] = [new Ledger(), new BigInt64Array(4096)];
  let size = 0;
  const flush = () => {
    ledger.add(batch.subarray(0, size));
    size = 0;
  };
  const check = (id) => {
    batch[size++] = BigInt(id);
    if (size === batch.length) flush();
  };
  check.finish = () => {
    flush();
    assert.equal(ledger.repeats(), 0);
  };
  return check;
}

/** Calls a second, from callers that each wait for one answer before the next call. */
export async function closedLoop(callers, call, check = orderCheck()) {
  let [count, over] = [0, false];
  const startedMs = performance.now();
  setTimeout(() => (over = true), TURN_MS);
  const caller = async () => {
    for (; !over; count++) check(await call());
  };
  await Promise.all(Array.from({ length: callers }, caller));
  const rate = (1000 * count) / (performance.now() - startedMs);
  check.finish?.();
  return rate;
}

/** Calls at a steady rate for as long as `work` takes. Gives the longest wait and the failed calls. */
export async function waitsDuring(perSecond, call, work) {
  const seen = { waitMs: 0, failed: 0 };
  const stop = steadily(perSecond, async () => {
    const calledMs = performance.now();
    await call().catch((error) => {
      if (error instanceof assert.AssertionError) throw error;
      if (seen.failed++ === 0) console.error(`A call failed: ${error.message}`);
    });
    seen.waitMs = Math.max(seen.waitMs, performance.now() - calledMs);
  });
  await work();
  await stop();
  return seen;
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

/** The lowest and the highest of the rounds. */
export const spread = (values) =>
  `${figure(Math.min(...values))} to ${figure(Math.max(...values))}`;

/** Two sides' medians and their ratio, and the spread of the ratio from round to round. */
export function compare(ourRounds, theirRounds) {
  const [ours, theirs] = [median(ourRounds), median(theirRounds)];
  const ratios = ourRounds.map((value, round) => value / theirRounds[round]);
  return { ours, theirs, ratio: ours / theirs, spread: spread(ratios) };
}

/** Prints a table. Its last column says whether the row passes. Returns whether all do. */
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
