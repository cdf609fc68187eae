import { isDeepStrictEqual } from "node:util";
import type { Calendar } from "../../../client/common/calendar.js";
import { TicketdError } from "../../../client/common/errors.js";
import type { Text } from "./text.js";

/** The worker numbers from the first to the last, both included. */
export type WorkerRange = readonly [first: number, last: number];

/** The part of a definition that can change. The rest is its identity, which never does. */
export interface Settings {
  /** The highest ID. It only rises. */
  readonly max?: bigint;
  readonly workers?: readonly WorkerRange[];
  readonly headroom?: bigint;
}

/** The settings that stand in for a definition's own, since an update. */
export interface Revised extends Settings {
  /** From 1. It is 0 only as a sequence was created, closed or with a pending template. */
  readonly revision: number;
  /** The version of the membership that the update was made under. */
  readonly madeUnder: number;
  readonly retired?: boolean;
  /** It stands in for a lost sequence, and is closed until it is first opened. */
  readonly startsClosed?: true;
  /** Given once, and never changed. */
  readonly text?: Text;
  /** Gapless: a process of an older schema would drop fields of its entries, so nodes refuse it the ledger. */
  readonly needsSchema?: number;
}

/**
 * What a sequence was created as. Each strategy adds fields of its own. Every default is filled in
 * or left out, and each value has one spelling, so equal means the same.
 */
export interface Definition extends Settings {
  readonly name: string;
  readonly strategy: string;
  /** The lowest ID, where the strategy counts and its marks are therefore IDs. */
  readonly start?: bigint;
  readonly dated?: Calendar;
}

export function isSameIdentity(a: Definition, b: Definition): boolean {
  const unset = { max: undefined, workers: undefined, headroom: undefined };
  return a === b || isDeepStrictEqual({ ...a, ...unset }, { ...b, ...unset });
}

export function isSameDefinition(a: Definition, b: Definition): boolean {
  return a === b || isDeepStrictEqual(a, b);
}

export function invalidDefinition(message: string): TicketdError {
  return new TicketdError("INVALID_DEFINITION", message);
}
