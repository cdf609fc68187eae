import type { Definition, WorkerRange } from "./definition.js";
import type { Membership } from "./membership.js";
import type { SequenceRecord } from "./records.js";

/** The last migration that this release has. */
export const SCHEMA_VERSION = 1;

/** A joining node does nothing yet; a leaving one witnesses, but no longer reserves. */
export type Phase = "joining" | "active" | "leaving";

export interface Enrollment {
  readonly nodeId: string;
  readonly phase: Phase;
  /** Its Postgres identity has changed since it got its id, so its marks may be too low. */
  readonly fenced: boolean;
  readonly membership: Membership;
}

export interface NodeState {
  /** The same for two URLs exactly when they reach one running database. */
  readonly instance: string;
  readonly clockMs: number;
  readonly standby: boolean;
  readonly fsync: boolean;
  readonly fullPageWrites: boolean;
  /** 0 for a database without the schema. */
  readonly schemaVersion: number;
  readonly lastBreakingVersion: number;
  /** Changes whenever a sequence is advanced. */
  readonly floorSum: string;
  readonly enrollment: Enrollment | null;
}

export type RefusalReason =
  /** Fenced, foreign, not a member, or otherwise not to be used: `describe` tells which. */
  | "unfit"
  | "membership"
  /** The node does not serve the sequence under this definition. */
  | "definition"
  | "ceiling"
  | "exhausted"
  | "clock"
  /** Its worker numbers are closed after the loss of its predecessor. */
  | "closed"
  | "no-free-worker"
  | "not-held"
  | "full";

export interface Refusal<Reason extends string = RefusalReason> {
  readonly refused: Reason;
}

export type Answer<T> = Promise<T | Refusal>;

export type SequenceQuery =
  | { readonly names: readonly string[] }
  | { readonly after: string; readonly limit: number; readonly advancedOnly?: boolean };

export interface BlockGrant {
  readonly first: bigint;
  readonly count: number;
  /** The node's granted ceiling. */
  readonly ceiling: bigint;
}

export interface WindowGrant {
  readonly worker: number;
  /** The worker numbers, of any node, whose marks have not passed. */
  readonly busy: readonly number[];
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
 * the caller's membership.
 */
export interface Node {
  describe(): Promise<NodeState>;

  /** In name order. */
  readSequences(query: SequenceQuery): Promise<SequenceRecord[]>;

  /** Reserves up to `count` values of the node's offset, above `above` and every mark it knows. */
  reserveBlock(request: {
    membership: Membership;
    definition: Definition;
    count: number;
    above: bigint;
  }): Answer<BlockGrant>;

  /** Reserves `startMs` to `endMs` on the first of `workers` that it owns and whose mark is earlier. */
  takeWindow(request: {
    membership: Membership;
    definition: Definition;
    workers: readonly WorkerRange[];
    startMs: number;
    endMs: number;
  }): Answer<WindowGrant>;

  /** Reserves the time after `heldEndMs` up to `endMs`, if the mark is still `heldEndMs`. */
  extendWindow(request: {
    membership: Membership;
    definition: Definition;
    worker: number;
    heldEndMs: number;
    endMs: number;
  }): Answer<WindowGrant>;

  /** Raises its copy of another node's mark. Refuses if its own membership is newer. */
  witness(request: WitnessRequest): Answer<{ previous: bigint }>;

  /** Takes the higher of each value. `conflicts` names the sequences that it defines otherwise. */
  merge(request: MergeRequest): Answer<{ conflicts: string[] }>;

  /** Takes over a newer membership. Refuses unless it ends up holding this one. */
  adopt(request: { membership: Membership }): Answer<object>;
}

/** One connection to a node, as the commands that change nodes use it. */
export interface Session extends Node {
  /** Tries for the lock that keeps other commands out until the session ends. */
  tryLock(): Promise<boolean>;
  migrate(): Promise<void>;
  /** Makes the database a joining node with this id, keeping whatever sequences it holds. */
  enroll(request: { nodeId: string; membership: Membership }): Answer<object>;
  setPhase(request: { membership: Membership; phase: Phase }): Answer<object>;
  close(): void;
}

/** A database that the operator has named. */
export interface Database {
  /** Safe to print: no credentials. */
  readonly address: string;
  connect(): Promise<Session>;
}
