// A node whose clock was fast may hold a dated mark of a period that has not begun. Copied to a
// majority, that would stop the sequence until the period came.
import { CLOCK_TOLERANCE_MS } from "../protocol/clock.js";
import { majorityOf, type Membership, seatsOf } from "../protocol/membership.js";
import { combineAll, type SequenceRecord } from "../protocol/records.js";
import { hasStrategy, strategyOf } from "./table.js";

/** The record without a mark that is beyond the clocks; the very same one if it has none. */
export function withinClocks(record: SequenceRecord, nowMs: number): SequenceRecord {
  const limit = limitOf(record, nowMs + CLOCK_TOLERANCE_MS);
  if (limit === undefined || record.marks.every(({ mark }) => mark <= limit)) return record;
  return { ...record, marks: record.marks.filter(({ mark }) => mark <= limit) };
}

export function isBeyondClocks(record: SequenceRecord, nowMs: number): boolean {
  return withinClocks(record, nowMs) !== record;
}

/**
 * As `combineAll`, for a command that copies records: it leaves out a mark beyond the clocks that
 * cannot have been given out, because every majority has a member without one. `seated` has those of
 * the lists that are members', one for each. Every other seat counts as a holder of the mark.
 */
export function combineForCopying(
  { lists, seated }: Record<"lists" | "seated", readonly (readonly SequenceRecord[])[]>,
  membership: Membership,
  nowMs: number,
): Map<string, SequenceRecord> {
  const without = new Map<string, number>();
  for (const record of seated.flat()) {
    const { name } = record.definition;
    if (!isBeyondClocks(record, nowMs)) without.set(name, (without.get(name) ?? 0) + 1);
  }
  const mayBeGiven = ({ definition }: SequenceRecord) =>
    seatsOf(membership) - (without.get(definition.name) ?? 0) >= majorityOf(membership);
  return combineAll(lists.flat().map((one) => (mayBeGiven(one) ? one : withinClocks(one, nowMs))));
}

/** A sequence whose strategy or zone this release cannot read keeps its marks. */
function limitOf({ definition }: SequenceRecord, timeMs: number): bigint | undefined {
  if (!definition.dated || !hasStrategy(definition)) return undefined;
  try {
    return strategyOf(definition).highestMarkAt?.(definition, timeMs);
  } catch {
    return undefined;
  }
}
