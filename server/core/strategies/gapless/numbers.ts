// What a server offers of a gapless sequence. A date is YYYY-MM-DD; without one, the period is now's.
import type { TicketdError } from "../../../../client/common/errors.js";
import type { Entry, Place } from "../../protocol/ledger.js";
import type { FollowedSequence } from "../../serving/followed-sequence.js";
import type { Waiter } from "../../serving/sequence-issuer.js";
import type { GaplessDefinition } from "./definition.js";

export interface Asker extends Waiter {
  /** As it goes into the ledger; empty if it is anonymous. */
  readonly name: string;
}

export interface AssignRequest {
  readonly scope: string;
  readonly key: string;
  readonly date?: string;
}

export interface Assigned extends Entry {
  /** The key had its number before this call. */
  readonly repeated: boolean;
}

export type FindQuery =
  | { readonly scope: string; readonly key: string }
  | { readonly scope: string; readonly number: bigint; readonly date?: string };

export interface ListQuery {
  /** Without one, every scope. */
  readonly scope?: string;
  /** Without one, every period. */
  readonly date?: string;
  readonly after?: Place;
  /** From 1 to 1,000. */
  readonly limit: number;
}

/** It may be short, or even empty, although there is a next one. */
export interface Page {
  readonly entries: Entry[];
  readonly next?: Place;
}

export interface AdvanceRow {
  readonly scope: string;
  readonly past: bigint;
  readonly date?: string;
}

export interface AdvanceOptions {
  readonly dryRun?: boolean;
  /** Allows a row that leaves under a tenth of the range. */
  readonly confirmJump?: boolean;
}

/** The highest number of a scope and period, before and after. They are equal if nothing changed. */
export interface Advanced {
  readonly scope: string;
  readonly period: string;
  readonly before: bigint;
  readonly highest: bigint;
}

export interface Numbers {
  readonly sequence: FollowedSequence<GaplessDefinition>;

  /** A result for each request, in order. */
  assign(requests: readonly AssignRequest[], asker: Asker): Promise<(Assigned | TicketdError)[]>;

  /** A number that was advanced past gives the entry of that advance. */
  find(query: FindQuery, asker: Asker): Promise<Entry>;

  /** The highest entry of a scope and period. */
  last(query: { readonly scope: string; readonly date?: string }, asker: Asker): Promise<Entry>;

  /** By scope, period and number. */
  list(query: ListQuery, asker: Asker): Promise<Page>;

  /** Checks every row before it changes any. It is safe to repeat, and works while closed. */
  advance(rows: readonly AdvanceRow[], options: AdvanceOptions, asker: Asker): Promise<Advanced[]>;
}
