import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Ledger } from "../../support/ledger.js";

/** Reads back what the clients recorded of one sequence. */
export function judge(records, sequence) {
  const ledger = new Ledger();
  for (const name of readdirSync(records).filter((name) => name.endsWith(`.${sequence}`))) {
    const bytes = readFileSync(join(records, name));
    // A kill may have cut the last write short.
    ledger.add(new BigInt64Array(bytes.buffer, bytes.byteOffset, bytes.length >>> 3));
  }
  return { ids: ledger.count, repeats: ledger.repeats() };
}

/** How often each word occurs, the commonest first. */
export function tally(words) {
  const counts = new Map();
  for (const word of words) counts.set(word, (counts.get(word) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1]);
}
