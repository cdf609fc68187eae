import type { Reports, ScopeReport } from "../../protocol/acceptor.js";
import { type Entry, type Proposal, versionOf } from "../../protocol/ledger.js";
import { majorityOf, type Membership } from "../../protocol/membership.js";
import { larger } from "../../protocol/records.js";
import type { Poll } from "../../quorum/poll.js";

/** What a majority's reports say of one scope. Nothing in it holds until `last` is decided. */
export class ScopeView {
  /** The proposal with the highest ballot. */
  readonly last: Proposal | undefined;
  readonly reports: readonly ScopeReport[];
  readonly #membership: Membership;

  constructor(reports: readonly ScopeReport[], membership: Membership) {
    this.reports = reports;
    this.#membership = membership;
    for (const { proposal } of reports) {
      if (proposal && !this.isVoid(proposal) && proposal.ballot > (this.last?.ballot ?? "")) {
        this.last = proposal;
      }
    }
  }

  /** The nodes that a closing lost may have given this proposal's numbers to other keys. */
  isVoid({ ballot }: Proposal): boolean {
    return versionOf(ballot) < (this.#membership.orderedClosedVersion ?? 0);
  }

  /** The last proposal, unless a majority of the present seats is seen to have accepted it. */
  unfinished(): Proposal | undefined {
    const ballot = this.last?.ballot ?? "";
    // A copy is no vote: the node that took it may have promised a higher ballot already.
    const votes = this.reports.filter(({ own, proposal }) => own && proposal?.ballot === ballot);
    const isDecided =
      votes.length >= majorityOf(this.#membership) &&
      versionOf(ballot) === this.#membership.version;
    return isDecided ? undefined : this.last;
  }

  /** Of the last batch that is decided. Every batch before it is in a majority's ledgers. */
  lastIndex(): number {
    return Math.max(this.last?.batch.index ?? 0, ...this.reports.map((r) => r.lastIndex));
  }

  /** The entries of the last two batches, which may be in none of the ledgers that were asked. */
  recentEntries(): Entry[] {
    return [...(this.last?.previous?.entries ?? []), ...(this.last?.batch.entries ?? [])];
  }

  /** From all the reports, since any one node may have missed a batch. */
  ledgerEntries(): Entry[] {
    return this.reports.flatMap(({ entries }) => entries);
  }

  /** It is complete for the keys and periods that were asked about. */
  knowledge(): { byKey: Map<string, Entry>; highest: Map<string, bigint> } {
    const [byKey, highest] = [new Map<string, Entry>(), new Map<string, bigint>()];
    for (const entry of [...this.ledgerEntries(), ...this.recentEntries()]) {
      if (entry.kind === "assigned") byKey.set(entry.key, entry);
      highest.set(entry.period, larger(entry.number, highest.get(entry.period) ?? 0n));
    }
    return { byKey, highest };
  }
}

/** The views of the scopes on which enough answers report, and `grants` holds. */
export function viewsOf(
  { answers, needed }: Poll<Reports>,
  membership: Membership,
  grants: (report: ScopeReport) => boolean,
): Map<string, ScopeView> {
  const byScope = new Map<string, ScopeReport[]>();
  for (const report of answers.flatMap(({ reports }) => reports).filter(grants)) {
    byScope.set(report.scope, [...(byScope.get(report.scope) ?? []), report]);
  }
  const views = new Map<string, ScopeView>();
  for (const [scope, reports] of byScope) {
    if (reports.length >= needed) views.set(scope, new ScopeView(reports, membership));
  }
  return views;
}

/** Whether there is a view of each of so many scopes, and nothing to finish in any. */
export function isSettled(views: ReadonlyMap<string, ScopeView>, scopes: number): boolean {
  return views.size === scopes && [...views.values()].every((view) => !view.unfinished());
}
