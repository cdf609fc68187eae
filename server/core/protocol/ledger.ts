// What a node holds of a gapless sequence. docs/ledger.md explains the rounds that write it.

/** One line of a ledger. Once decided, it never changes. */
export interface Entry {
  /** "lost" stands for numbers whose entries were on a majority that is gone. */
  readonly kind: "assigned" | "advanced" | "lost";
  readonly scope: string;
  /** Its first day, as in 2026-04-01; empty if the sequence is not dated. */
  readonly period: string;
  /** It covers the numbers from `first` to `number`. The two are equal if it was assigned. */
  readonly first: bigint;
  readonly number: bigint;
  /** Empty unless it was assigned. */
  readonly key: string;
  /** 0 if nobody knows. */
  readonly atMs: number;
  readonly caller: string;
  /** The document's, as in 2026-03-31. A run has none, nor has an entry from before dates were stored. */
  readonly date?: string;
  /** It was assigned elsewhere. It lies within a run, which reads show without it. */
  readonly imported?: true;
  /** Only from a read: these numbers have no entry, and no closing explains that. Its kind is "lost". */
  readonly missing?: true;
}

/** The schema that a process must know to keep an entry's `date` and `imported`. */
export const DATES_SCHEMA = 4;

/** Where an entry stands in a ledger's order. */
export type Place = Pick<Entry, "scope" | "period" | "number">;

/** The entries of one scope that are decided together. A scope's batches are indexed from 1. */
export interface Batch {
  readonly index: number;
  readonly entries: readonly Entry[];
}

export interface Proposal {
  readonly scope: string;
  readonly ballot: Ballot;
  readonly batch: Batch;
  /** Known to be decided. A node that takes the proposal writes it into its ledger. */
  readonly previous?: Batch;
  /** In a report: the node has moved the batch into its ledger, and it has so many entries. */
  readonly settled?: number;
}

/** The schema that a process must know to keep these batches whole; nothing if any does. */
export function schemaNeededBy(batches: readonly (Batch | undefined)[]): number | undefined {
  const isNew = ({ date, imported }: Entry) => date !== undefined || imported;
  return batches.some((batch) => batch?.entries.some(isNew)) ? DATES_SCHEMA : undefined;
}

/** A later ballot is a later text. The empty text is below them all. */
export type Ballot = string;

/** Enough for any safe integer: a recovery with no survivor takes its version from the clock. */
const DIGITS = 14;

const hex = (value: number) => value.toString(16).padStart(DIGITS, "0");

/** `unique` keeps apart two rounds that chose one counter. It is always of the same length. */
export function ballotOf(membershipVersion: number, counter: number, unique: string): Ballot {
  return `${hex(membershipVersion)}.${hex(counter)}.${unique}`;
}

/** For a round with no promise. No ballot lies between the two. */
export function ballotAfter(ballot: Ballot): Ballot {
  const [version, counter, unique, rounds = "0"] = ballot.split(".");
  return `${version}.${counter}.${unique}.${hex(parseInt(rounds, 16) + 1)}`;
}

/** Whether it is from `ballotAfter`. Its proposal may then have a key that is not new. */
export function isUnpromised(ballot: Ballot): boolean {
  return ballot.split(".").length > 3;
}

export function versionOf(ballot: Ballot): number {
  return parseInt(ballot.slice(0, DIGITS) || "0", 16);
}

export function counterOf(ballot: Ballot): number {
  return parseInt(ballot.split(".")[1] ?? "0", 16);
}

/** Below 0 if `a` comes first. */
export function comparePlaces(a: Place, b: Place): number {
  for (const field of ["scope", "period", "number"] as const) {
    if (a[field] !== b[field]) return a[field] < b[field] ? -1 : 1;
  }
  return 0;
}

export function placeOf({ scope, period, number }: Place): Place {
  return { scope, period, number };
}

/** The first scope that could follow this one. None has a character below the space. */
export function scopeAfter(scope: string): string {
  return `${scope} `;
}
