// What the calls of a gapless sequence take and give. A date is YYYY-MM-DD; without one, the period is now's.
import type { TicketdError } from "../../../../client/common/errors.js";
import type { Entry, Place } from "../../protocol/ledger.js";
import type { Waiter } from "../../serving/sequence-issuer.js";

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
  /** Only one entry of each scope and period: the one that has its highest number. */
  readonly lastOnly?: boolean;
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

/** A number that was given elsewhere, or a run of numbers that have no key. */
export interface ImportRow {
  /** "assigned" by default. A run is recorded as far as it lies above the ledger's highest number. */
  readonly kind?: Entry["kind"];
  readonly scope: string;
  /** Empty for a run. */
  readonly key: string;
  readonly number: bigint;
  /** Of a run; `number` by default. */
  readonly first?: bigint;
  /** The document's, which is stored. A dated sequence needs this or `period`. */
  readonly date?: string;
  /** Any day of the period. */
  readonly period?: string;
  /** By default, the time and the caller of the import. */
  readonly atMs?: number;
  readonly caller?: string;
}

export interface AdvanceOptions {
  readonly dryRun?: boolean;
}

/** The highest number of a scope and period, before and after. They are equal if it did not rise. */
export interface Advanced {
  readonly scope: string;
  readonly period: string;
  readonly before: bigint;
  readonly highest: bigint;
}

/** What an advance or an import does to one scope and period. */
export interface Change extends Advanced {
  /** The keys that it records, and those that the ledger has already. */
  readonly imported: number;
  readonly known: number;
  /** The numbers above `before` that get no key. */
  readonly skipped: bigint;
  /** It had an entry with a key, and one that this sequence assigned itself. */
  readonly live: boolean;
  readonly assigned: boolean;
}

export interface Imported {
  /** One for each scope and period. There is none if a row is refused. */
  readonly changes: Change[];
  /** `row` counts from 0. Nothing has changed, unless a caller took a key or number during the call. */
  readonly refused: { readonly row: number; readonly error: TicketdError }[];
}
