import type { Acceptor } from "./acceptor.js";
import type { Definition, WorkerRange } from "./definition.js";
import type { Membership } from "./membership.js";
import type { Mark, SequenceRecord } from "./records.js";

/** The schema that this release installs, and the oldest that its servers work on. */
export const SCHEMA_VERSION = 3;

/** A joining node does nothing yet; a leaving one witnesses, but no longer reserves. */
export type Phase = "joining" | "active" | "leaving";

export interface Enrollment {
  readonly nodeId: string;
  readonly phase: Phase;
  /** Its marks may be too low: its Postgres identity has changed, or it `forgot`. */
  readonly fenced: boolean;
  readonly membership: Membership;
  // A database of schema 1 gives none of the rest.
  /** It was shown a receipt for a mark that it no longer held. */
  readonly forgot?: boolean;
  /** An operator has vouched that its storage keeps every commit. */
  readonly trusted?: boolean;
  /** It is not trusted, and the WAL functions that would show a promotion are refused. */
  readonly timelineHidden?: boolean;
  /** It joined empty and has not been activated, so it is no backup. */
  readonly incomplete?: boolean;
}

export interface NodeState {
  /** The same for two URLs exactly when they reach one running database. A restart changes it. */
  readonly instance: string;
  readonly clockMs: number;
  readonly standby: boolean;
  readonly readOnly: boolean;
  readonly fsync: boolean;
  readonly fullPageWrites: boolean;
  /** 0 for a database without the schema. */
  readonly schemaVersion: number;
  readonly lastBreakingVersion: number;
  /** Changes whenever a sequence is advanced or updated. */
  readonly changeCount: string;
  readonly enrollment: Enrollment | null;
}

export type RefusalReason =
  /** Fenced, foreign, not a member, or otherwise not to be used: `describe` tells which. */
  | "unfit"
  | "membership"
  /** The node does not serve the sequence under this definition. */
  | "definition"
  /** It holds a later revision of the settings. */
  | "settings"
  | "ceiling"
  | "clock"
  /** Its worker numbers, or ordered sequences, are closed after a loss. */
  | "closed"
  /** It is not the instance whose mark the caller has read. */
  | "restarted"
  | "no-free-worker"
  | "not-held"
  | "full";

export interface Refusal<Reason extends string = RefusalReason> {
  readonly refused: Reason;
}

export type Answer<T> = Promise<T | Refusal>;

/** Too few values are left above `highest`, and none was taken. */
export interface Exhausted extends Refusal<"exhausted"> {
  readonly highest: bigint;
}

/** A mark that a node acknowledged. If that node ever holds less, it has been rewound. */
export interface Receipt extends Mark {
  readonly nodeId: string;
  readonly sequence: string;
}

/** By node id. */
export type Receipts = Readonly<Record<string, Receipt>>;

/** What every request for a reservation names. */
export interface Reservation {
  readonly membership: Membership;
  /** As it was created. */
  readonly definition: Definition;
  /** Of the settings that the caller goes by. */
  readonly revision: number;
}

/** `advancedOnly` leaves out the sequences that were never advanced or updated. */
export type SequenceQuery =
  | { readonly names: readonly string[] }
  | { readonly after: string; readonly limit: number; readonly advancedOnly?: boolean };

export interface BlockGrant {
  readonly first: bigint;
  readonly count: number;
  /** The node's granted ceiling. */
  readonly ceiling: bigint;
  readonly receipt: Receipt;
}

export interface RoundGrant {
  readonly first: bigint;
  readonly receipt: Receipt;
}

export interface WindowGrant {
  readonly worker: number;
  /** The worker numbers, of any node, whose marks have not passed. */
  readonly busy: readonly number[];
  readonly receipt: Receipt;
}

export interface Witnessed {
  /** The witness's mark in the slot, before this one. */
  readonly previous: bigint;
  readonly floor: bigint;
  /** If the mark rose. */
  readonly receipt?: Receipt;
}

export interface WitnessRequest {
  readonly membership: Membership;
  readonly definition: Definition;
  /** So that a node listed under two URLs does not witness itself. */
  readonly reserverId: string;
  readonly slot: number;
  readonly mark: bigint;
  /** The reserving node's granted ceiling; 0 for Snowflake. */
  readonly ceiling: bigint;
  readonly floor: bigint;
}

export interface MergeRequest {
  readonly membership: Membership;
  readonly sequences: readonly SequenceRecord[];
  /** Refuse if the node holds this many sequences already. */
  readonly maxSequences?: number;
}

/**
 * One node, as a server uses it. Each call is one atomic, durable statement. A call that rejects or
 * never settles may still have taken effect. Reservations and merges are accepted only at exactly
 * the caller's membership. A node checks the caller's receipt in `describe` and before each write.
 */
export interface Node extends Acceptor {
  describe(): Promise<NodeState>;

  /** In name order. */
  readSequences(query: SequenceQuery): Promise<SequenceRecord[]>;

  /**
   * Reserves up to `count` values of the node's offset, above `above` and every mark it knows. It
   * takes none unless `needed` values are left below the maximum.
   */
  reserveBlock(
    request: Reservation & { count: number; needed: number; above: bigint },
  ): Answer<BlockGrant | Exhausted>;

  /** Reserves `startMs` to `endMs` on the first of `workers` that it owns and whose mark is earlier. */
  takeWindow(
    request: Reservation & { workers: readonly WorkerRange[]; startMs: number; endMs: number },
  ): Answer<WindowGrant>;

  /** Reserves the time after `heldEndMs` up to `endMs`, if the mark is still `heldEndMs`. */
  extendWindow(
    request: Reservation & { worker: number; heldEndMs: number; endMs: number },
  ): Answer<WindowGrant>;

  /**
   * Grants the next `count` values above `above` and its mark, if the last is within `limit` and its
   * clock has reached `notBeforeMs`.
   */
  grantRound(
    request: Reservation & {
      instance: string;
      count: number;
      above: bigint;
      limit: bigint;
      notBeforeMs: number;
    },
  ): Answer<RoundGrant | Exhausted>;

  /** Raises its copy of another node's mark. Refuses if its own membership is newer. */
  witness(request: WitnessRequest): Answer<Witnessed>;

  /** The answer of `witness`, without the write. */
  readWitness(request: WitnessRequest): Answer<Witnessed>;

  /** Commits a write that changes nothing. */
  tryWrite(request: { membership: Membership }): Answer<object>;

  /** Takes the higher of each value. `conflicts` names the sequences that it holds otherwise. */
  merge(request: MergeRequest): Answer<{ conflicts: string[] }>;

  /** Takes over a newer membership. Refuses unless it ends up holding this one. */
  adopt(request: { membership: Membership }): Answer<object>;
}
