import { MAX_ID } from "../../../../client/common/limits.js";
import type { PageQuery, Question, StoredBatch } from "../../protocol/acceptor.js";
import {
  comparePlaces,
  type Entry,
  type Place,
  placeOf,
  scopeAfter,
} from "../../protocol/ledger.js";
import type { Acceptors } from "./acceptors.js";
import { agreedEntries } from "./conflicts.js";
import type { GaplessDefinition } from "./definition.js";
import { lastOfEach, listed } from "./listing.js";
import type { Asker, Page } from "./numbers.js";
import type { Rounds } from "./rounds.js";
import type { ScopeView } from "./scope-view.js";

/** Reads a ledger as the union of a majority's, and the last batch, which may be in none of them. */
export class LedgerReader {
  readonly #definition: GaplessDefinition;
  readonly #acceptors: Acceptors;
  readonly #rounds: Rounds;

  constructor(definition: GaplessDefinition, acceptors: Acceptors, rounds: Rounds) {
    this.#definition = definition;
    this.#acceptors = acceptors;
    this.#rounds = rounds;
  }

  async entryOfKey(scope: string, key: string, asker: Asker): Promise<Entry | undefined> {
    const views = await this.look([{ scope, keys: [key], periods: [] }], asker);
    const entries = views.get(scope)?.entries();
    return entries?.find((entry) => entry.key === key);
  }

  async entryAt({ scope, period, number }: Place, asker: Asker): Promise<Entry | undefined> {
    if (number < this.#definition.start) return undefined;
    const query = { period, after: { scope, period, number: number - 1n }, limit: 1 };
    // A page is empty if all that it met was written while it was read.
    for (;;) {
      const { entries, next } = await this.page(scope, query, asker);
      if (entries.length > 0 || !next) return entries[0];
    }
  }

  async lastEntry(scope: string, period: string, asker: Asker): Promise<Entry | undefined> {
    const views = await this.look([{ scope, keys: [], periods: [period] }], asker);
    const entries = views.get(scope)?.entries();
    const last = entries?.findLast((entry) => entry.period === period);
    // Imports may have filled a part of a run.
    return last && !last.key ? this.entryAt(last, asker) : last;
  }

  /** Of one scope, or of all. */
  async page(scope: string | undefined, query: PageQuery, asker: Asker): Promise<Page> {
    const { period, limit, lastOnly } = query;
    const endOf = (place: Place) => placeOf(lastOnly ? { ...place, number: MAX_ID } : place);
    const { after } = query;
    const { scopes, following } =
      scope === undefined ? await this.#scopesOf(query) : { scopes: [scope] };
    if (scopes.length === 0) return { entries: [] };
    const { found, ends, mayBeLost } = await this.#entriesOf(scopes, query, asker);
    const [through] = ends.map(endOf).sort(comparePlaces);
    const { start } = this.#definition;
    const all = (lastOnly ? lastOfEach(found) : listed(found, { start, after, mayBeLost })).filter(
      (entry) =>
        entry.period === (period ?? entry.period) &&
        comparePlaces(entry, after) > 0 &&
        comparePlaces(entry, through ?? entry) <= 0,
    );
    const entries = all.slice(0, limit);
    const last = entries.at(-1);
    if (through ?? all.length > limit) return { entries, next: last ? endOf(last) : after };
    if (following === undefined) return { entries };
    return { entries, next: { scope: following, period: period ?? "", number: 0n } };
  }

  /** A view of each scope, with its last proposal decided. It writes only to finish one. */
  async look(questions: readonly Question[], asker: Asker): Promise<Map<string, ScopeView>> {
    const views = await this.#acceptors.readViews(questions);
    const finish = async (question: Question) => {
      const view = views.get(question.scope);
      if (view && !view.unfinished()) return;
      views.set(question.scope, await this.#rounds.submit({ type: "look", ...question }, asker));
    };
    await Promise.all(questions.map(finish));
    return views;
  }

  /** About as many scopes as fill a page, and where the next ones begin. */
  async #scopesOf(query: PageQuery) {
    const { answers } = await this.#acceptors.read((node, read) =>
      node.readPageScopes({ ...read, ...query }),
    );
    // No node has left out any scope up to the first at which one of them stopped.
    const [last] = answers.flatMap(({ scopes, more }) => (more ? scopes.slice(-1) : [])).sort();
    const known = [...new Set(answers.flatMap(({ scopes }) => scopes))].sort();
    const scopes = known.filter((scope) => scope <= (last ?? scope));
    return { scopes, following: last === undefined ? undefined : scopeAfter(last) };
  }

  /** The entries are complete up to the first of the `ends`, where the nodes' pages were full. */
  async #entriesOf(scopes: readonly string[], query: PageQuery, asker: Asker) {
    // First, so that every batch before a view's last is in the ledgers by the time they are read.
    const questions = scopes.map((scope) => ({ scope, keys: [], periods: [] }));
    const views = await this.look(questions, asker);
    const { answers } = await this.#acceptors.read((node, read) =>
      node.readEntries({ ...read, ...query, scopes }),
    );
    const lastIndexes = new Map([...views].map(([scope, view]) => [scope, view.lastIndex()]));
    const isInView = ({ scope, index }: StoredBatch) => index <= (lastIndexes.get(scope) ?? 0);
    const stored = answers.flatMap(({ batches, edges, node }) =>
      [...batches, ...edges]
        .filter(isInView)
        .flatMap(({ entries }) => entries.map((entry) => ({ entry, node }))),
    );
    const recent = [...views.values()].flatMap((view) => view.recentEntries());
    return {
      found: agreedEntries(this.#definition.name, [...stored, ...recent]),
      ends: answers.flatMap(({ batches }) => batches[query.limit - 1]?.entries ?? []),
      mayBeLost: (scope: string) => views.get(scope)?.lacksBatches() ?? false,
    };
  }
}
