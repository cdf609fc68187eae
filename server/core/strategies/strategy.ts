import type { Definition } from "../protocol/definition.js";
import type { Membership } from "../protocol/membership.js";
import type { Mark, SequenceRecord } from "../protocol/records.js";
import type { SequenceIssuer, ServingContext } from "../serving/sequence-issuer.js";

/** A range with less than this share left is warned of. */
export const LOW_SHARE = 0.1;

/** How far a sequence has come, in time and in values. */
export interface Progress {
  readonly nowMs: number;
  readonly highest: bigint;
}

export interface RangeLeft {
  /** Of the sequence's values or lifetime, from 0 to 1. */
  readonly share: number;
  /** Given when the end is near. */
  readonly warning?: string;
}

/** All that tells one way of making IDs from another. What a strategy has no use for is optional. */
export interface Strategy<D extends Definition = Definition> {
  /** As in "it is ... sequence". */
  readonly title: string;

  createIssuer(record: SequenceRecord<D>, context: ServingContext): SequenceIssuer;

  /** The flags of `ticketd sequence create` that give this definition, after `--strategy`. */
  flagsOf(definition: D): string;

  rangeLeft(definition: D, progress: Progress): RangeLeft;

  /** What `ticketd check` finds wrong with a sequence, each with its cure. */
  problemsOf(record: SequenceRecord<D>, membership: Membership, nowMs: number): string[];

  /** Throws unless the sequence may be advanced past this value. */
  checkAdvance?(definition: D, past: bigint): void;

  /** Where the next raise puts the ceiling. */
  nextCeiling?(record: SequenceRecord<D>, step: number): bigint;

  /** The marks that keep a node at a lost offset clear of what its predecessor gave out. */
  marksAfterLoss?(record: SequenceRecord<D>, offset: number): Mark[];

  /** Allows for what may have been given out since the backup that this record comes from. */
  afterBackup?(record: SequenceRecord<D>, step: number): SequenceRecord<D>;

  /** How many of an ID's bits name a datacenter. */
  datacenterBits?(definition: D): number;
}
