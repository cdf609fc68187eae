import type { Acceptor } from "./acceptor.js";
import type { Definition, WorkerRange } from "./definition.js";
import type { Half, Membership } from "./membership.js";
import type { NodeState, Sighting } from "./node-state.js";
import type { SequenceRecord } from "./records.js";
import type { Answer, Exhausted, Receipt, Refusal, Reservation } from "./statement.js";

export type * from "./node-state.js";
export * from "./statement.js";

/** The schema that this release installs, and the oldest that its servers work on. */
export const SCHEMA_VERSION = 4;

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

  /** As `describe`. A node that holds less than this is fenced, unless it was compared with all. */
  showReceipt(receipt: Receipt): Promise<NodeState>;

  /** In name order. */
  readSequences(query: SequenceQuery): Promise<SequenceRecord[]>;

  /** As `readSequences`, but refuses if the node knows a newer membership. */
  readForLevelling(
    request: SequenceQuery & { membership: Membership },
  ): Answer<{ records: SequenceRecord[] }>;

  /**
   * Reserves up to `count` values of the node's offset, above `above` and every mark it knows. It
   * takes none unless `needed` values are left below the maximum.
   */
  reserveBlock(
    request: Reservation & { count: number; needed: number; above: bigint },
  ): Answer<BlockGrant | Exhausted>;

  /**
   * Reserves `startMs` to `endMs` on the first of `workers` that it owns, whose mark is earlier, and
   * that is of this half if one is given.
   */
  takeWindow(
    request: Reservation & {
      workers: readonly WorkerRange[];
      half?: Half;
      startMs: number;
      endMs: number;
    },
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

  /** Commits a write that changes nothing. Rejects if the disk has no room for a new page. */
  tryWrite(request: { membership: Membership }): Answer<object>;

  /**
   * A write that counts a pulse, and keeps the later of each sighting. With `triesRoom` it also looks
   * for room on the disk, and `describe` tells what it found.
   */
  pulse(request: {
    membership: Membership;
    sightings: readonly Sighting[];
    namesAllowedIn: number;
    triesRoom?: boolean;
  }): Answer<object>;

  /** Records that this instance is confirmed, as of a time later than `afterMs`. */
  confirm(request: {
    membership: Membership;
    instance: string;
    afterMs: number;
    compared: boolean;
  }): Answer<object>;

  /** Takes the higher of each value. `conflicts` names the sequences that it holds otherwise. */
  merge(request: MergeRequest): Answer<{ conflicts: string[] }>;

  /** Takes over a newer membership of its lineage. Refuses unless it ends up holding this one. */
  adopt(request: { membership: Membership }): Answer<object>;
}

/** The way to a node for work that servers and commands share. A failure is a refusal, or is thrown. */
export interface NodeLink {
  read<T>(statement: (node: Node) => Promise<T>): Promise<T | Refusal<string>>;
  write<T extends object>(statement: (node: Node) => Promise<T>): Promise<T | Refusal<string>>;
}
