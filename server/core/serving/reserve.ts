import type { Block } from "../../../client/common/blocks/block.js";
import type { ActiveNode } from "../cluster/cluster.js";
import type { NoAnswer } from "../cluster/node-monitor.js";
import type { RefusalReason } from "../protocol/node.js";
import type { SequenceProblem } from "../protocol/problem.js";
import type { SequenceRecord } from "../protocol/records.js";
import type { FollowedSequence } from "./followed-sequence.js";
import type { IssuerStatus } from "./sequence-issuer.js";

/**
 * How an attempt to reserve ended. "trimmed": the witnesses left nothing of it. "too-many": the node
 * showed that the first waiting request cannot fit, which `take` will now say.
 */
export type Outcome =
  "reserved" | "trimmed" | "too-many" | "exhausted" | RefusalReason | NoAnswer["refused"];

export interface Demand {
  /** How long the reserve should last. */
  readonly horizonMs: number;
  /** The IDs that waiting requests ask for in all. */
  readonly waiting: number;
  /** Those that the first in line asks for. */
  readonly first: number;
}

export type ReserveStatus = Omit<IssuerStatus, "issued" | "reservations" | "verdict">;

/** Why a reserve gives no IDs just now. */
export type Shortage =
  { readonly needs: "reservation" } | { readonly needs: "time"; readonly waitMs: number };

export const NEEDS_RESERVATION: Shortage = { needs: "reservation" };

/** What one server has reserved of one sequence, and how it gets more. */
export interface Reserve {
  readonly sequence: FollowedSequence;
  /** The most IDs in one request. */
  readonly maxCount: number;
  /** How long its IDs may be cached; 0 is no limit. */
  readonly maxAgeMs: number;
  readonly maxCached?: number;

  /** Takes exactly `count` IDs, all above those taken before, or none. Throws if it never can. */
  take(count: number): Block[] | Shortage;

  /** When the reserve will be half gone: 0 or less if it is, Infinity if time alone will not tell. */
  refillInMs(): number;

  /** The attempts to make, best first. */
  attempts(nodes: readonly ActiveNode[], demand: Demand): (() => Promise<Outcome>)[];

  /** Does what need not keep a request waiting, after a reservation. False if that must wait for a node. */
  prepareAhead?(): Promise<boolean>;

  /** Removes the cause of these refusals, if it can. Returns whether to try again. */
  unblock?(outcomes: ReadonlySet<Outcome>): Promise<boolean>;

  /** The problem that these outcomes amount to, if they are particular to the strategy. */
  problemFor(outcomes: ReadonlySet<Outcome>): SequenceProblem | undefined;

  /** Gives up all that it holds. */
  drop(): void;

  /** As `SequenceIssuer.follow`, once `sequence` has. */
  follow(record: SequenceRecord): void;

  /** The sequence as far as this server knows it, to be judged. */
  record(): SequenceRecord;

  status(): ReserveStatus;
}
