import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { judgeNumbers } from "../../support/gapless-judge.js";
import { Ledger } from "../../support/ledger.js";

/** The 64-bit words of each client's file with this ending. A kill may have cut the last one short. */
function* wordsOf(records, ending) {
  for (const name of readdirSync(records).filter((name) => name.endsWith(ending))) {
    const bytes = readFileSync(join(records, name));
    yield new BigInt64Array(bytes.buffer, bytes.byteOffset, bytes.length >>> 3);
  }
}

/** Reads back the IDs that the clients got of one sequence, from PREFIX.SEQUENCE. */
export function judge(records, sequence) {
  const ledger = new Ledger();
  for (const ids of wordsOf(records, `.${sequence}`)) ledger.add(ids);
  return { ids: ledger.count, repeats: ledger.repeats() };
}

/**
 * Counts the calls that got an ID no higher than one of a call that had ended before they began. Each
 * call in PREFIX.SEQUENCE-calls is its start, its end, its first ID and its last.
 */
export function judgeOrder(records, sequence) {
  const calls = [];
  for (const words of wordsOf(records, `.${sequence}-calls`)) {
    for (let at = 0; at + 4 <= words.length; at += 4) {
      const [start, end, first, last] = words.subarray(at, at + 4);
      calls.push({ start, end, first, last });
    }
  }
  const by = (key) => calls.toSorted((a, b) => Number(a[key] - b[key]));
  const byEnd = by("end");
  let [ended, highest, outOfOrder] = [0, 0n, 0];
  for (const { start, first } of by("start")) {
    for (; byEnd[ended].end < start; ended++) {
      if (byEnd[ended].last > highest) highest = byEnd[ended].last;
    }
    if (first <= highest) outOfOrder++;
  }
  return { calls: calls.length, outOfOrder };
}

/** Holds each line of PREFIX.SEQUENCE-numbers, a call that succeeded, against the ledger. */
export function judgeGapless(records, sequence, ledger) {
  const calls = readdirSync(records)
    .filter((name) => name.endsWith(`.${sequence}-numbers`))
    .flatMap((name) => readFileSync(join(records, name), "utf8").split("\n").slice(0, -1))
    .map((line) => JSON.parse(line))
    .map((call) => ({ ...call, number: BigInt(call.number) }));
  return { calls: calls.length, faults: judgeNumbers({ calls, ledger }) };
}

/** How often each word occurs, the commonest first. */
export function tally(words) {
  const counts = new Map();
  for (const word of words) counts.set(word, (counts.get(word) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1]);
}
