// A client process of the chaos run: caller.ts PREFIX SERVERS [CLUSTER_ID]. It keeps the records that
// judge.ts reads, and writes a line to stdout for each group of calls in which any failed.
import { openSync, writeSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { createClient } from "../../../client/index.js";
import { SEQUENCES } from "./sequences.js";

const BATCH = 500;
const PAUSE_MS = 25;

const [prefix, servers, clusterId] = process.argv.slice(2);
const client = createClient({ servers: servers.split(","), clusterId });
const parent = process.ppid;
// One clock for every process of the machine.
const now = process.hrtime.bigint;

for (const [sequence, definition] of Object.entries(SEQUENCES)) {
  const idFile = openSync(`${prefix}.${sequence}`, "a");
  const callFile = definition?.ordered && openSync(`${prefix}.${sequence}-calls`, "a");
  const cache = definition?.ordered ? undefined : client.prefetch(sequence);
  const ways = [
    { atOnce: 1, draw: () => client.nextBatch(sequence, BATCH) },
    { atOnce: 10, draw: async () => [await client.next(sequence)] },
    ...(cache ? [{ atOnce: 50, draw: async () => [await cache.next()] }] : []),
  ];
  const call = async (draw) => {
    const start = now();
    const ids = await draw();
    return { ids, start, end: now() };
  };
  for (const { atOnce, draw } of ways) {
    void (async () => {
      while (process.ppid === parent) {
        const start = now();
        const results = await Promise.allSettled(Array.from({ length: atOnce }, () => call(draw)));
        const calls = results.flatMap(({ value }) => value ?? []);
        writeSync(idFile, BigInt64Array.from(calls.flatMap(({ ids }) => ids)));
        if (callFile) {
          const rows = calls.flatMap(({ ids, start, end }) => [start, end, ids[0], ids.at(-1)]);
          writeSync(callFile, BigInt64Array.from(rows));
        }
        const errors = results.flatMap(({ reason }) => reason ?? []);
        if (errors.length > 0) {
          const reasons = errors.map(({ reason }) => reason ?? "OTHER");
          const times = { start: Number(start), end: Number(now()) };
          console.log(JSON.stringify({ reasons, message: errors[0].message, ...times }));
        }
        await sleep(PAUSE_MS);
      }
    })();
  }
}
