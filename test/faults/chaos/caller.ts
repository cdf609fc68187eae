// A client process of the chaos run: caller.ts PREFIX SERVERS [CLUSTER_ID]. It keeps the records that
// judge.ts reads, and writes a line to stdout for each group of calls in which any failed.
import { randomInt, randomUUID } from "node:crypto";
import { openSync, writeSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { createClient } from "../../../client/index.js";
import { GAPLESS, SEQUENCES } from "./sequences.js";

const BATCH = 500;
const PAUSE_MS = 25;
/** For each gapless caller, how many scopes it picks from. All clients share them, and so race. */
const SCOPES = [1, 1, 5, 5, 500, 500];

const [prefix, servers, clusterId] = process.argv.slice(2);
const client = createClient({ servers: servers.split(","), clusterId });
const parent = process.ppid;
// One clock for every process of the machine.
const now = process.hrtime.bigint;

function report(errors, start) {
  if (errors.length === 0) return;
  const reasons = errors.map(({ reason }) => reason ?? "OTHER");
  const times = { start: Number(start), end: Number(now()) };
  console.log(JSON.stringify({ reasons, message: errors[0].message, ...times }));
}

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
        report(
          results.flatMap(({ reason }) => reason ?? []),
          start,
        );
        await sleep(PAUSE_MS);
      }
    })();
  }
}

const numberFile = openSync(`${prefix}.${GAPLESS}-numbers`, "a");

/** Tries until the key has its number, as an application must. */
async function assign(document, askedAt) {
  while (process.ppid === parent) {
    const startedAt = Number(now());
    try {
      const { number } = await client.assign(GAPLESS, document);
      const call = {
        ...document,
        number: String(number),
        askedAt,
        startedAt,
        endedAt: Number(now()),
      };
      return writeSync(numberFile, `${JSON.stringify(call)}\n`);
    } catch (error) {
      report([error], startedAt);
      await sleep(PAUSE_MS);
    }
  }
}

for (const scopes of SCOPES) {
  void (async () => {
    const asked = [];
    while (process.ppid === parent) {
      const document = { scope: `tenant-${randomInt(scopes)}`, key: randomUUID() };
      asked.push([document, Number(now())]);
      await assign(...asked.at(-1));
      // An old key must still get its number, whatever has become of the nodes since.
      if (randomInt(4) === 0) await assign(...asked[randomInt(asked.length)]);
      await sleep(2 * PAUSE_MS);
    }
  })();
}
