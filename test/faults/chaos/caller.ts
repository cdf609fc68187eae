// A client process of the chaos run: caller.ts PREFIX SERVERS SEQUENCES. It appends every ID that it
// gets to PREFIX.SEQUENCE, 8 bytes each, and writes the reason of every failed call to stdout.
import { openSync, writeSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { createClient } from "../../../client/index.js";

const BATCH = 500;
const PAUSE_MS = 25;

const [prefix, servers, sequences] = process.argv.slice(2);
const client = createClient({ servers: servers.split(",") });
const parent = process.ppid;

for (const sequence of sequences.split(",")) {
  const file = openSync(`${prefix}.${sequence}`, "a");
  const cache = client.prefetch(sequence);
  const singly = (count, next) => Promise.all(Array.from({ length: count }, next));
  const ways = [
    () => client.nextBatch(sequence, BATCH),
    () => singly(10, () => client.next(sequence)),
    () => singly(50, () => cache.next()),
  ];
  for (const draw of ways) {
    void (async () => {
      while (process.ppid === parent) {
        await draw().then(
          (ids) => writeSync(file, BigInt64Array.from(ids)),
          (error) => console.log(error.reason ?? error),
        );
        await sleep(PAUSE_MS);
      }
    })();
  }
}
