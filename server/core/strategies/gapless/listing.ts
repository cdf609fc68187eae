// How a ledger's entries are shown: each number once, whether a key, a run or nothing has it.
import { comparePlaces, type Entry, type Place } from "../../protocol/ledger.js";
import { larger } from "../../protocol/records.js";
import { lostRun } from "./scope-view.js";

export interface Listing {
  /** The first number of each scope and period. */
  readonly start: bigint;
  /** The entries are complete after this place, and have the last one that is not after it. */
  readonly after: Place;
  /** Whether a closing explains numbers of this scope that have no entry. */
  readonly mayBeLost: (scope: string) => boolean;
}

/**
 * Of the numbers after a place: subtracts the imports from the runs that they fill, and puts in a
 * lost run where a later number has an entry and these have none. `sorted` is as `agreedEntries` gives it.
 */
export function listed(sorted: readonly Entry[], { start, after, mayBeLost }: Listing): Entry[] {
  const entries: Entry[] = [];
  /** The last number that is accounted for. */
  let done = 0n;
  /** Where the entry that is no import is, at or after the present one. */
  let baseAt = -1;
  for (const [at, entry] of sorted.entries()) {
    if (!isSameSeries(sorted[at - 1], entry)) done = start - 1n;
    while (baseAt < at || sorted[baseAt]?.imported) baseAt++;
    if (comparePlaces(entry, after) > 0) {
      const upTo = entry.imported ? entry.number - 1n : entry.number;
      const next = sorted[baseAt];
      const base = isSameSeries(next, entry) && next.first <= upTo ? next : undefined;
      const unheld = base ? base.first - 1n : upTo;
      if (unheld > done) {
        const run = lostRun({ ...entry, number: unheld }, done + 1n);
        entries.push(mayBeLost(entry.scope) ? run : { ...run, missing: true });
      }
      if (base && upTo > done) entries.push(partOf(base, larger(base.first, done + 1n), upTo));
      if (entry.imported) entries.push(entry);
    }
    done = entry.number;
  }
  return entries.filter((entry) => comparePlaces(entry, after) > 0);
}

/** The entry with the highest number of each scope and period, or the import that lies on its end. */
export function lastOfEach(sorted: readonly Entry[]): Entry[] {
  const distinct = sorted.filter((entry, at) => {
    const before = sorted[at - 1];
    return !before || comparePlaces(before, entry) < 0;
  });
  return distinct.filter((entry, at) => !isSameSeries(distinct[at + 1], entry));
}

function isSameSeries(a: Entry | undefined, b: Entry): a is Entry {
  return a?.scope === b.scope && a.period === b.period;
}

function partOf(entry: Entry, first: bigint, number: bigint): Entry {
  return first === entry.first && number === entry.number ? entry : { ...entry, first, number };
}
