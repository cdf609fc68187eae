// A node's part in gapless sequences. The SQL is in migrations/functions/ledger_*.sql.
import type { Definition } from "./definition.js";
import type { Ballot, Batch, Entry, Place, Proposal } from "./ledger.js";
import { MAX_STEP, type Member, type Membership } from "./membership.js";
import type { Answer, Receipt, Reservation } from "./statement.js";

/** Once an answer has this many bytes of proposals, it leaves out the remaining scopes. */
export const MAX_PROPOSAL_BYTES = 1_000_000;
/** The journal reaches this many writes of a scope back. */
export const JOURNAL_LENGTH = 200_000;

/**
 * The slot whose mark counts a member's writes, for receipts. It is not the offset alone: a
 * predecessor's count may turn up later, and would pass for proof that its successor has forgotten.
 */
export function writesSlotOf({ offset, joinedVersion }: Member): number {
  return offset + MAX_STEP * (joinedVersion % 2 ** 20);
}

export interface LedgerRequest {
  readonly membership: Membership;
  readonly definition: Definition;
}

/**
 * A read that names an instance is a vote: as with a write, only that instance answers, while it is
 * active and at exactly the caller's membership. Any database answers one that does not.
 */
export interface LedgerRead extends LedgerRequest {
  readonly instance?: string;
}

export interface Round extends Reservation {
  readonly instance: string;
  readonly ballot: Ballot;
}

export interface Question {
  readonly scope: string;
  readonly keys: readonly string[];
  readonly periods: readonly string[];
}

export interface ScopeReport {
  readonly scope: string;
  readonly promised: Ballot;
  readonly proposal?: Proposal;
  /** The node accepted the proposal itself, and did not get it as a copy. */
  readonly own: boolean;
  /** Of the last batch in its ledger; 0 if there is none. */
  readonly lastIndex: number;
  /** From its ledger: the entry of each key asked, and the last of each period asked. */
  readonly entries: readonly Entry[];
}

export interface Reports {
  readonly reports: readonly ScopeReport[];
  /** In any scope. */
  readonly highestPromise: Ballot;
}

/** A batch as it lies in a ledger, or as much of it as a page holds. */
export interface StoredBatch extends Batch {
  readonly scope: string;
}

/** Enough of a scope to tell what another node lacks. */
export interface ScopeHead {
  readonly scope: string;
  /** The ballot of its proposal. */
  readonly accepted: Ballot;
  /** The batches in its ledger, in pairs: the first index of each run, and the one after its last. */
  readonly held: readonly number[];
}

/** The batches of a scope from one index up to, but not including, another. */
export interface BatchRange {
  readonly scope: string;
  readonly from: number;
  readonly until: number;
}

/** A point in a node's journal. A rewound node uses stamps again, but as another instance. */
export interface Cursor {
  readonly stamp: number;
  readonly instance: string;
}

export interface LedgerState {
  readonly nodeId: string;
  readonly instance: string;
  readonly joining: boolean;
  /** The last closing that its entries take account of: the `orderedClosedVersion` of then. */
  readonly era: number;
  readonly highestPromise: Ballot;
  /** The end of its journal; absent while it holds no proposal and no entry. */
  readonly end?: Cursor;
  /** By node id, how far it has copied the others. */
  readonly cursors: Readonly<Record<string, Cursor>>;
}

export interface LedgerCopy extends LedgerRequest {
  readonly instance: string;
  readonly era: number;
  readonly batches?: readonly StoredBatch[];
  readonly proposals?: readonly Proposal[];
  /** It then holds for every scope, which is never less safe than a promise for each. */
  readonly promise?: Ballot;
  readonly cursors?: LedgerState["cursors"];
}

/** Each write is one durable statement, for any number of scopes. */
export interface Acceptor {
  /** Promises the ballot in each scope that has promised no higher one, and reports on them all. */
  promise(
    request: Round & { questions: readonly Question[] },
  ): Answer<Reports & { receipt: Receipt }>;

  /** Accepts the proposals of all scopes but the `outbid`, which have promised a higher ballot. */
  accept(
    request: Round & { proposals: readonly Proposal[] },
  ): Answer<{ outbid: readonly string[]; receipt: Receipt }>;

  /** The answer of `promise`, without the write. */
  readScopes(request: LedgerRead & { questions: readonly Question[] }): Answer<Reports>;

  /** Of the scopes that it has among those named, or of a page of them in order. */
  readHeads(
    request: LedgerRead & ({ scopes: readonly string[] } | { from: string; limit: number }),
  ): Answer<{ heads: readonly ScopeHead[] }>;

  /** The first entries after a place, in order, each as a batch of its own. */
  readEntries(
    request: LedgerRead & {
      after: Place;
      scopes: readonly string[];
      period?: string;
      limit: number;
    },
  ): Answer<{ batches: readonly StoredBatch[] }>;

  /** Whole batches, until they have `limit` entries. `finished` counts the ranges that it got through. */
  readBatches(
    request: LedgerRequest & { ranges: readonly BatchRange[]; limit: number },
  ): Answer<{ batches: readonly StoredBatch[]; finished: number }>;

  /** About `limit` of the scopes that were written next. Null if the cursor is not in its journal. */
  readJournal(
    request: LedgerRequest & { after: Cursor; limit: number },
  ): Answer<{ page: { scopes: readonly string[]; end: Cursor } | null }>;

  /** Null unless it has this sequence. */
  describeLedger(request: LedgerRequest): Answer<{ state: LedgerState | null }>;

  /** Adds batches, and takes the higher of all else. A joining or fenced member takes it too. */
  copyLedger(request: LedgerCopy): Answer<object>;

  /** Deletes a part of a joiner's ledger, if that is not of this era. It is, once nothing is left. */
  dropLedger(request: LedgerCopy): Answer<{ finished: boolean }>;
}
