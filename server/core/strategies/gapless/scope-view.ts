import type { LedgerRequest, Reports, ScopeReport } from "../../protocol/acceptor.js";
import {
  comparePlaces,
  type Entry,
  type Place,
  type Proposal,
  versionOf,
} from "../../protocol/ledger.js";
import { majorityOf } from "../../protocol/membership.js";
import type { Poll } from "../../quorum/poll.js";
import { agreedEntries, type From, type Held } from "./conflicts.js";

/** What a majority's reports say of one scope. Nothing in it holds until `last` is decided. */
export class ScopeView {
  /** The proposal with the highest ballot, unless that is `voided`. */
  readonly last: Proposal | undefined;
  /** The proposal with the highest ballot, if a closing has come before it was settled. */
  readonly voided: Proposal | undefined;
  readonly reports: readonly From<ScopeReport>[];
  readonly #request: LedgerRequest;
  /** The reports that have that proposal, those that have not settled it first: they have it whole. */
  readonly #holders: readonly From<ScopeReport>[];
  /** Of the last batch in any of the ledgers. */
  readonly #ledgerIndex: number;

  constructor(reports: readonly From<ScopeReport>[], request: LedgerRequest) {
    this.reports = reports;
    this.#request = request;
    this.#ledgerIndex = Math.max(0, ...reports.map(({ held }) => (held.at(-1) ?? 1) - 1));
    const highest = reports
      .map(({ proposal }) => proposal?.ballot ?? "")
      .sort()
      .at(-1);
    this.#holders = reports
      .filter(({ proposal }) => proposal && proposal.ballot === highest)
      .sort((a, b) => Number(hasSettled(a)) - Number(hasSettled(b)));
    const proposal = this.#holders[0]?.proposal;
    if (proposal && this.isVoid(proposal)) this.voided = proposal;
    else this.last = proposal;
  }

  /** The nodes that a closing lost may have given this proposal's numbers to other keys. */
  isVoid({ ballot, batch }: Proposal): boolean {
    if (this.#holders.some(hasSettled) && batch.index >= this.#ledgerIndex) return false;
    return versionOf(ballot) < (this.#request.membership.orderedClosedVersion ?? 0);
  }

  /** The last proposal, unless a majority of the present seats is seen to have accepted or settled it. */
  unfinished(): Proposal | undefined {
    const { membership } = this.#request;
    const isCurrent = versionOf(this.last?.ballot ?? "") === membership.version;
    // A copy is no vote: the node that took it may have promised a higher ballot already.
    const votes = this.#holders.filter(({ own }) => own && isCurrent).length;
    const settled = this.#holders.filter(hasSettled).length;
    return Math.max(votes, settled) >= majorityOf(membership) ? undefined : this.last;
  }

  /** Whether a key of this proposal has another number. No majority has then accepted it, or ever will. */
  refutes({ batch }: Proposal): boolean {
    const proposed = new Map(batch.entries.map((entry) => [entry.key, entry]));
    return this.ledgerEntries().some(
      ({ entry }) => comparePlaces(entry, proposed.get(entry.key) ?? entry) !== 0,
    );
  }

  /** The numbers of a voided proposal, which may be in use. The scope's next batch begins with these. */
  lost(): Entry[] {
    if (!this.voided || this.voided.batch.index <= this.#ledgerIndex) return [];
    const runs = new Map<string, Entry>();
    // An import takes no number: it fills a run.
    const taken = this.voided.batch.entries.filter(({ imported }) => !imported);
    for (const entry of taken.sort((a, b) => (a.number < b.number ? -1 : 1)))
      runs.set(entry.period, lostRun(entry, runs.get(entry.period)?.first ?? entry.first));
    return [...runs.values()];
  }

  /** Of the last batch that is decided. Every batch before it is in a majority's ledgers, or lost. */
  lastIndex(): number {
    const index = this.last?.batch.index ?? (this.voided?.batch.index ?? 1) - 1;
    return Math.max(index, this.#ledgerIndex);
  }

  /** Whether a closing may have left numbers of the scope with no entry: it took whole batches. */
  lacksBatches(): boolean {
    if (!this.#request.membership.orderedClosedVersion) return false;
    const isHeld = (index: number) =>
      index === this.last?.batch.index || this.reports.some(({ held }) => holds(held, index));
    const edges = [1, ...this.reports.flatMap(({ held }) => held)];
    return edges.some((index) => index <= this.lastIndex() && !isHeld(index));
  }

  /** The entries that may be in none of the ledgers that were asked: the last two batches, or the lost. */
  recentEntries(): Held[] {
    const { previous, batch } = this.last ?? {};
    const node = this.#holders[0]?.node ?? "";
    const entries = [...(previous?.entries ?? []), ...(batch?.entries ?? []), ...this.lost()];
    return entries.map((entry) => ({ entry, node }));
  }

  /** From all the reports, since any one node may have missed a batch. */
  ledgerEntries(): Held[] {
    return this.reports.flatMap(({ entries, node }) => entries.map((entry) => ({ entry, node })));
  }

  /** In order, and complete for what was asked. It throws if the nodes have a conflict. */
  entries(): Entry[] {
    const held = [...this.ledgerEntries(), ...this.recentEntries()];
    return agreedEntries(this.#request.definition.name, held);
  }
}

function hasSettled({ proposal }: ScopeReport): boolean {
  return proposal?.settled !== undefined;
}

/** `held` lists the edges of its runs of batches. */
export function holds(held: readonly number[], index: number): boolean {
  return held.findLastIndex((edge) => edge <= index) % 2 === 0;
}

/** The numbers from `first` up to this place. Nobody knows their keys, times or callers. */
export function lostRun({ scope, period, number }: Place, first: bigint): Entry {
  return { kind: "lost", scope, period, first, number, key: "", atMs: 0, caller: "" };
}

/** The views of the scopes on which enough answers report, and `grants` holds. */
export function viewsOf(
  { answers, needed }: Poll<From<Reports>>,
  request: LedgerRequest,
  grants: (report: ScopeReport) => boolean,
): Map<string, ScopeView> {
  const byScope = new Map<string, From<ScopeReport>[]>();
  for (const { reports, node } of answers) {
    for (const report of reports.filter(grants))
      byScope.set(report.scope, [...(byScope.get(report.scope) ?? []), { ...report, node }]);
  }
  const views = new Map<string, ScopeView>();
  for (const [scope, reports] of byScope) {
    if (reports.length >= needed) views.set(scope, new ScopeView(reports, request));
  }
  return views;
}

/** Whether there is a view of each of so many scopes, and nothing to finish in any. */
export function areDecided(views: ReadonlyMap<string, ScopeView>, scopes: number): boolean {
  return views.size === scopes && [...views.values()].every((view) => !view.unfinished());
}
