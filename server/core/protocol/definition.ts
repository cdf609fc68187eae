import { isDeepStrictEqual } from "node:util";
import { TicketdError } from "../../../client/common/errors.js";

/** The worker numbers from the first to the last, both included. */
export type WorkerRange = readonly [first: number, last: number];

/**
 * What a sequence was created as. Each strategy adds fields of its own. Every default is filled in
 * and each value has one spelling, so equal means the same.
 */
export interface Definition {
  readonly name: string;
  readonly strategy: string;
  /** The lowest and highest ID, where the strategy counts and its marks are therefore IDs. */
  readonly start?: bigint;
  readonly max?: bigint;
}

export function isSameDefinition(a: Definition, b: Definition): boolean {
  return a === b || isDeepStrictEqual(a, b);
}

export function invalidDefinition(message: string): TicketdError {
  return new TicketdError("INVALID_DEFINITION", message);
}
