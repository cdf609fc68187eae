// What the statements that a node runs have in common.
import type { Definition } from "./definition.js";
import type { Membership } from "./membership.js";
import type { Mark } from "./records.js";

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
  /** It holds another entry in the place of one that it was given. */
  | "conflict"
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
  /** Which instance acknowledged it, and when. A proof that comes from a peer has neither. */
  readonly instance?: string;
  readonly atMs?: number;
}

/** By node id. */
export type Receipts = Readonly<Record<string, Receipt>>;

/** What a server sends with every statement. */
export interface Expectation {
  /** The instance that it has judged. Any other runs nothing but `describe`, and ignores the receipts. */
  readonly instance?: string;
  readonly receipts?: Receipts;
}

/** A statement met another instance than the one expected, and did not run. */
export class OtherInstance extends Error {
  constructor(readonly instance: string) {
    super("another instance of the database answered");
  }
}

/** What every request for a reservation names. */
export interface Reservation {
  readonly membership: Membership;
  /** As it was created. */
  readonly definition: Definition;
  /** Of the settings that the caller goes by. */
  readonly revision: number;
}
