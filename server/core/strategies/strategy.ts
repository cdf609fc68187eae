import type { Definition, Settings } from "../protocol/definition.js";
import type { Member, Membership } from "../protocol/membership.js";
import type { NodeLink } from "../protocol/node.js";
import type { SequenceProblem } from "../protocol/problem.js";
import type { Mark, SequenceRecord } from "../protocol/records.js";
import type { Conditions } from "../protocol/verdict.js";
import type { Log } from "../runtime.js";
import type { QuorumContext } from "../quorum/context.js";
import type { SequenceIssuer } from "../serving/sequence-issuer.js";

/** A range with less than this share left is warned of. */
export const LOW_SHARE = 0.1;

/** How far a sequence has come, in time and in values. */
export interface Progress {
  readonly nowMs: number;
  readonly highest: bigint;
}

export interface ShareLeft {
  /** Of the sequence's values or lifetime, from 0 to 1. */
  readonly share: number;
  /** Given when the end is near. */
  readonly warning?: SequenceProblem;
}

/** Settings as a request gives them. */
export interface SettingsChange {
  readonly max?: bigint;
  readonly workers?: string;
  readonly headroom?: bigint;
}

/** All that tells one way of making IDs from another. A `definition` has its current settings. */
export interface Strategy<D extends Definition = Definition> {
  /** As in "it is ... sequence". */
  readonly title: string;

  createIssuer(record: SequenceRecord<D>, context: QuorumContext): SequenceIssuer;

  /** The flags of `ticketd sequence create` that give this definition, after `--strategy`. */
  flagsOf(definition: D): string;

  rangeLeft(definition: D, progress: Progress): ShareLeft;

  /** Its part of the verdict: what is wrong beside the range, and the lack of a node or a majority. */
  problemsOf(record: SequenceRecord<D>, conditions: Conditions): SequenceProblem[];

  /** Checks the settings that it has among those asked for, and returns them as they are stored. */
  settingsFor(definition: D, change: SettingsChange): Settings;

  /** Each ID is granted by a majority of the seats, so the loss of one closes the sequence. */
  readonly needsMajority?: boolean;

  /** It counts in each scope apart, so it is advanced and reopened by `ticketd number advance`. */
  readonly perScope?: boolean;

  /** Throws if no new sequence may have this definition, although an existing one may. */
  checkNew?(definition: D, nowMs: number): void;

  /** Throws unless the sequence may be advanced past this value. */
  checkAdvance?(definition: D, past: bigint, nowMs: number): void;

  /** The highest mark that a node whose clock shows this time can have, if it is dated. */
  highestMarkAt?(definition: D, timeMs: number): bigint | undefined;

  /** What an update does not do at once, a sentence each. */
  notesOnUpdate?(before: SequenceRecord<D>, after: SequenceRecord<D>): string[];

  /** Whether nobody but this member can have granted the mark, so that it must hold it. */
  isOwnMark?(definition: D, mark: Mark, member: Member, step: number): boolean;

  /** Copies what the sequence has beside its record, which the target holds. False if it could not. */
  copyRest?(
    record: SequenceRecord<D>,
    copy: { sources: readonly NodeLink[]; target: NodeLink; membership: Membership; log?: Log },
  ): Promise<boolean>;

  /** Where the next raise puts the ceiling. */
  nextCeiling?(record: SequenceRecord<D>, step: number): bigint;

  /** Whether the ceiling is so high that it must be lowered. */
  isCeilingFar?(record: SequenceRecord<D>, step: number): boolean;

  /** The marks that keep a node at a lost offset clear of what its predecessor gave out. */
  marksAfterLoss?(record: SequenceRecord<D>, offset: number): Mark[];

  /** Allows for what may have been given out since the backup that this record comes from. */
  afterBackup?(record: SequenceRecord<D>, step: number): SequenceRecord<D>;

  /** How many of an ID's bits name a datacenter. */
  datacenterBits?(definition: D): number;
}
