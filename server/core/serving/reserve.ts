import type { Block } from "../../../client/common/blocks/block.js";
import type { TicketdError } from "../../../client/common/errors.js";
import type { ActiveNode } from "../cluster/cluster.js";
import type { Definition } from "../protocol/definition.js";
import type { NoAnswer } from "../cluster/node-monitor.js";
import type { RefusalReason } from "../protocol/node.js";

/** How an attempt to reserve ended. "trimmed": the witnesses left nothing of it. */
export type Outcome = "reserved" | "trimmed" | RefusalReason | NoAnswer["refused"];

export interface Demand {
  /** How long the reserve should last. */
  readonly horizonMs: number;
  /** The IDs that waiting requests ask for in all. */
  readonly waiting: number;
}

export type ReserveStatus = { readonly reserveSeconds: number; readonly highest: bigint } & (
  | { readonly snowflake: { workerNumber: number | undefined; freeWorkers: number } }
  | { readonly autoIncrement: { reserved: bigint; ceilingLeft: bigint; headroomLeft: number } }
);

/** What one server has reserved of one sequence, and how it gets more. */
export interface Reserve {
  readonly definition: Definition;
  /** The most IDs in one request. */
  readonly maxCount: number;
  /** How long its IDs may be cached; 0 is no limit. */
  readonly maxAgeMs: number;

  /**
   * Takes exactly `count` IDs, all above those taken before, or none. Without them it returns the
   * milliseconds to wait: Infinity if only a reservation will help.
   */
  take(count: number): Block[] | number;

  /** When the reserve will be half gone: 0 or less if it is, Infinity if time alone will not tell. */
  refillInMs(): number;

  /** The attempts to make, best first. */
  attempts(activeNodes: readonly ActiveNode[], demand: Demand): (() => Promise<Outcome>)[];

  /** Does what need not keep a request waiting. Returns true if another attempt may now succeed. */
  upkeep(outcomes: ReadonlySet<Outcome>): Promise<boolean>;

  /** The error that these outcomes amount to, if they are particular to the strategy. */
  failure(outcomes: ReadonlySet<Outcome>): TicketdError | undefined;

  status(): ReserveStatus;
}
