import type { AutoIncrementDefinition } from "./definition.js";
import { highestOf, larger, type SequenceRecord, smaller } from "./records.js";

/**
 * How far above the highest mark the ceiling is put. It is what a cluster can use while a node is
 * away, and what it skips when a node is lost.
 */
export function headroomAt(
  definition: AutoIncrementDefinition,
  highest: bigint,
  step: number,
): bigint {
  return larger(8n * BigInt(step), smaller(2n ** 40n, (definition.max - highest) / 64n));
}

/** `value` plus the headroom there, and never past the maximum. */
export function headroomAbove(
  definition: AutoIncrementDefinition,
  value: bigint,
  step: number,
): bigint {
  return smaller(definition.max, value + headroomAt(definition, value, step));
}

/** The room under a ceiling as a share of the headroom; 1 if it can rise no further. */
export function headroomLeft(
  definition: AutoIncrementDefinition,
  at: { highest: bigint; ceiling: bigint; step: number },
): number {
  if (at.ceiling >= definition.max) return 1;
  const left =
    Number(at.ceiling - at.highest) / Number(headroomAt(definition, at.highest, at.step));
  return Math.min(1, Math.max(0, left));
}

/**
 * The two rounds of a raise. Every node must have merged `proposal` before any merges `grant`: then
 * whichever nodes survive know a bound on what the others gave out. Creating a sequence is the same
 * two rounds, with the definition as what all must hold first.
 */
export function raiseRounds(
  record: SequenceRecord,
  step: number,
): { proposal: SequenceRecord; grant: SequenceRecord } {
  const { definition, serving, floor } = record;
  const ceiling =
    definition.strategy === "snowflake" ? 0n : headroomAbove(definition, highestOf(record), step);
  const proposal = { definition, serving, proposed: ceiling, granted: 0n, floor: 0n, marks: [] };
  return { proposal, grant: { ...proposal, serving: true, granted: ceiling, floor } };
}
