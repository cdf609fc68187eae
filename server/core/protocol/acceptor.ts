// A node's part in gapless sequences. The SQL is in migrations/functions/ledger_*.sql.
import type { Definition } from "./definition.js";
import type { Ballot, Batch, Entry, Place, Proposal } from "./ledger.js";
import { MAX_STEP, type Member, type Membership } from "./membership.js";
import type { Answer, Receipt, Reservation } from "./statement.js";

/** Once an answer has this many bytes of proposals, it leaves out the remaining scopes. */
export const MAX_PROPOSAL_BYTES = 1_000_000;
/** The journal reaches this many writes of a scope back. */
export const JOURNAL_LENGTH = 200_000;
export const MAX_PAGE_SCOPES = 500;
/** A proposal that is unsettled for this long is any server's to settle. */
export const ABANDONED_MS = 2000;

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
  /** Asks which keys have these numbers. */
  readonly numbers?: readonly Omit<Place, "scope">[];
  /** Asks also for the last key that was assigned in each period, and the last that was imported. */
  readonly lastKeys?: boolean;
}

export interface ScopeReport {
  readonly scope: string;
  readonly promised: Ballot;
  readonly proposal?: Proposal;
  /** The node accepted the proposal itself, and did not get it as a copy. */
  readonly own: boolean;
  /** As in a `ScopeHead`. */
  readonly held: readonly number[];
  /** From its ledger: the entries of each key and number asked, and the last of each period asked. */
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

/** Names a scope's proposal. */
export interface ScopeBallot {
  readonly scope: string;
  readonly ballot: Ballot;
}

export interface Unsettled {
  readonly sequence: string;
  readonly scope: string;
}

export interface PageQuery {
  readonly after: Place;
  readonly period?: string;
  /** In entries. */
  readonly limit: number;
  /** Only the entries at the highest number of each scope and period. */
  readonly lastOnly?: boolean;
}

/** What a write of entries answers. */
export interface Stored {
  /** The scopes of which it took nothing, since it holds another entry for one of the numbers. */
  readonly conflicts: readonly string[];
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
  /** As in `accept`. */
  readonly needsSchema?: number;
}

/** Each write is one durable statement, for any number of scopes. */
export interface Acceptor {
  /** Promises the ballot in each scope that has promised no higher one, and reports on them all. */
  promise(
    request: Round & { questions: readonly Question[] },
  ): Answer<Reports & { receipt: Receipt }>;

  /**
   * Accepts the proposals of all scopes but the `outbid`, which have promised a higher ballot or have a
   * conflict. An unpromised ballot is also outbid where it was used before, or where the ledger has a key of
   * the batch. From then on it refuses the ledger to a process below `needsSchema`.
   */
  accept(
    request: Round & { proposals: readonly Proposal[]; needsSchema?: number },
  ): Answer<Stored & { outbid: readonly string[]; receipt: Receipt }>;

  /** Moves the batches of these proposals into its ledger, but for those from before the last closing. */
  settle(
    request: Omit<Round, "ballot"> & { decided: readonly ScopeBallot[] },
  ): Answer<Stored & { receipt: Receipt }>;

  /** The answer of `promise`, without the write. If `brief`, a settled batch has only its last entry. */
  readScopes(
    request: LedgerRead & { questions: readonly Question[]; brief?: boolean },
  ): Answer<Reports>;

  /** The next scopes of any sequence whose proposals are abandoned. Large ones make the page shorter. */
  readUnsettled(request: {
    after?: Unsettled;
    limit: number;
  }): Answer<{ unsettled: readonly Unsettled[] }>;

  /** The highest number in the ledger, of each of these periods that has one. */
  readFullest(request: {
    periods: readonly { sequence: string; period: string }[];
  }): Answer<{ fullest: readonly (Place & { sequence: string })[] }>;

  /** Of the scopes that it has among those named, or of a page of them in order. */
  readHeads(
    request: LedgerRead & ({ scopes: readonly string[] } | { from: string; limit: number }),
  ): Answer<{ heads: readonly ScopeHead[] }>;

  /** The scopes from the page's start, until their entries and unsettled batches fill it. */
  readPageScopes(
    request: LedgerRead & PageQuery,
  ): Answer<{ scopes: readonly string[]; more: boolean }>;

  /**
   * The first entries after a place, in order, each as a batch of its own. An import and the run that
   * ends on it are not parted. The `edges` are the last entries that are not after that place, and, of
   * a full page, the run that follows it.
   */
  readEntries(
    request: LedgerRead & PageQuery & { scopes: readonly string[] },
  ): Answer<{ batches: readonly StoredBatch[]; edges: readonly StoredBatch[] }>;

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

  /**
   * Adds batches, settles a proposal whose batch it then has, and takes the higher of all else. A
   * joining or fenced member takes it too.
   */
  copyLedger(request: LedgerCopy): Answer<Stored>;

  /** Deletes a part of a joiner's ledger, if that is not of this era. It is, once nothing is left. */
  dropLedger(request: LedgerCopy): Answer<{ finished: boolean }>;
}
