import type { Question } from "../../protocol/acceptor.js";
import { comparePlaces, type Entry, type Place, scopeAfter } from "../../protocol/ledger.js";
import { larger } from "../../protocol/records.js";
import type { Acceptors } from "./acceptors.js";
import type { Advanced, Asker, Page } from "./numbers.js";
import type { Rounds } from "./rounds.js";
import type { ScopeView } from "./scope-view.js";
import type { Advance } from "./tasks.js";

const MAX_PAGE_SCOPES = 500;

export interface PageQuery {
  readonly scope: string | undefined;
  readonly period: string | undefined;
  readonly after: Place;
  readonly limit: number;
}

/** Reads a ledger as the union of a majority's, and the last batch, which is in none of them. */
export class LedgerReader {
  readonly #start: bigint;
  readonly #acceptors: Acceptors;
  readonly #rounds: Rounds;

  /** `start` is the first number of each scope and period. */
  constructor(start: bigint, acceptors: Acceptors, rounds: Rounds) {
    this.#start = start;
    this.#acceptors = acceptors;
    this.#rounds = rounds;
  }

  async entryOfKey(scope: string, key: string, asker: Asker): Promise<Entry | undefined> {
    const [view] = await this.#look([{ scope, keys: [key], periods: [] }], asker);
    return view?.knowledge().byKey.get(key);
  }

  async entryAt({ scope, period, number }: Place, asker: Asker): Promise<Entry | undefined> {
    if (number < this.#start) return undefined;
    const after = { scope, period, number: number - 1n };
    return (await this.page({ scope, period, after, limit: 1 }, asker)).entries[0];
  }

  async lastEntry(scope: string, period: string, asker: Asker): Promise<Entry | undefined> {
    const [view] = await this.#look([{ scope, keys: [], periods: [period] }], asker);
    const number = view?.knowledge().highest.get(period);
    return number === undefined ? undefined : this.entryAt({ scope, period, number }, asker);
  }

  /** What the advances would do, each as if it were the only one. */
  async previewAdvances(rows: readonly Advance[], asker: Asker): Promise<Advanced[]> {
    const periods = new Map<string, string[]>();
    for (const row of rows) periods.set(row.scope, [...(periods.get(row.scope) ?? []), row.period]);
    const questions = [...periods].map(([scope, periods]) => ({ scope, keys: [], periods }));
    const views = await this.#look(questions, asker);
    const known = new Map(questions.map(({ scope }, at) => [scope, views[at]?.knowledge()]));
    return rows.map(({ scope, period, past }) => {
      const before = known.get(scope)?.highest.get(period) ?? this.#start - 1n;
      return { scope, period, before, highest: larger(before, past) };
    });
  }

  async page(query: PageQuery, asker: Asker): Promise<Page> {
    const { scope, period, after, limit } = query;
    const { scopes, following } =
      scope === undefined ? await this.#scopesFrom(after.scope, limit) : { scopes: [scope] };
    if (scopes.length === 0) return { entries: [] };
    const { found, through } = await this.#entriesOf(scopes, query, asker);
    const wanted = (entry: Entry) =>
      comparePlaces(entry, after) > 0 &&
      entry.period === (period ?? entry.period) &&
      comparePlaces(entry, through ?? entry) <= 0;
    const all = this.#withLost(found.filter(wanted).sort(comparePlaces), after);
    const entries = all.slice(0, limit);
    if (through ?? all.length > limit) return { entries, next: placeOf(entries.at(-1) ?? after) };
    if (following === undefined) return { entries };
    return { entries, next: { scope: following, period: period ?? "", number: 0n } };
  }

  /** A view of each scope, in order, with its last proposal decided. It writes only to finish one. */
  async #look(questions: readonly Question[], asker: Asker): Promise<ScopeView[]> {
    const views = await this.#acceptors.readViews(questions);
    return Promise.all(
      questions.map(async (question) => {
        const view = views.get(question.scope);
        return view && !view.unfinished() ? view : this.#rounds.look(question, asker);
      }),
    );
  }

  /** About as many scopes as could fill a page, and where the next ones begin. */
  async #scopesFrom(from: string, entries: number) {
    const limit = Math.min(MAX_PAGE_SCOPES, entries + 1);
    const { answers } = await this.#acceptors.read((node, read) =>
      node.readHeads({ ...read, from, limit }),
    );
    const batches = new Map(
      answers.flatMap(({ heads }) => heads.map(({ scope, held }) => [scope, held.at(-1) ?? 1])),
    );
    // No node has left out any of the first `limit` scopes of the union.
    const known = [...batches.keys()].sort().slice(0, limit);
    let room = entries;
    const scopes = known.filter((scope, at) => {
      const fits = room > 0;
      // The first may have been nearly used up by the page before.
      if (at > 0) room -= batches.get(scope) ?? 1;
      return fits;
    });
    const more = scopes.length < known.length || known.length === limit;
    return { scopes, following: more ? scopeAfter(scopes.at(-1) ?? "") : undefined };
  }

  /** Entries in no order, some more than once. They are complete up to `through`, if that is set. */
  async #entriesOf(scopes: readonly string[], { after, period, limit }: PageQuery, asker: Asker) {
    // First, so that every batch before a view's last is in the ledgers by the time they are read.
    const views = await this.#look(
      scopes.map((scope) => ({ scope, keys: [], periods: [] })),
      asker,
    );
    const lastIndexes = new Map(scopes.map((scope, at) => [scope, views[at]?.lastIndex() ?? 0]));
    const { answers } = await this.#acceptors.read((node, read) =>
      node.readEntries({ ...read, after, scopes, period, limit }),
    );
    const stored = answers
      .flatMap(({ batches }) => batches)
      .filter(({ scope, index }) => index <= (lastIndexes.get(scope) ?? 0))
      .flatMap(({ entries }) => entries);
    const ends = answers.flatMap(({ batches }) => batches[limit - 1]?.entries ?? []);
    const found = [...stored, ...views.flatMap((view) => view.recentEntries())];
    return { found, through: ends.sort(comparePlaces)[0] };
  }

  /** Drops repeats. A number that a majority has no entry for, although it has a later one, is lost. */
  #withLost(sorted: readonly Entry[], after: Place): Entry[] {
    const entries: Entry[] = [];
    for (const entry of sorted) {
      const { scope, period } = entry;
      const last = entries.at(-1) ?? after;
      if (comparePlaces(last, entry) === 0) continue;
      const follows = last.scope === scope && last.period === period && last.number >= this.#start;
      const first = follows ? last.number + 1n : this.#start;
      if (entry.first > first) {
        const number = entry.first - 1n;
        entries.push({ kind: "lost", scope, period, first, number, key: "", atMs: 0, caller: "" });
      }
      entries.push(entry);
    }
    return entries;
  }
}

function placeOf({ scope, period, number }: Place): Place {
  return { scope, period, number };
}
