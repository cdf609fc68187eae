import { isSameIdentity } from "../protocol/definition.js";
import type { Member } from "../protocol/membership.js";
import type { Receipt } from "../protocol/node.js";
import type { Mark, SequenceRecord } from "../protocol/records.js";
import { hasStrategy, strategyOf } from "../strategies/table.js";

/** The marks of `known` that are above those of `held`. */
export function marksLacked(known: SequenceRecord, held: SequenceRecord | undefined): Mark[] {
  const heldMarks = new Map(held?.marks.map(({ slot, mark }) => [slot, mark]));
  return known.marks.filter(({ slot, mark }) => mark > (heldMarks.get(slot) ?? 0n));
}

/**
 * The marks that only this member can have granted, that a peer knows, and that it was read without.
 * A node commits a mark before any peer hears of it. So if it still lacks one when it is asked again,
 * it has been rewound.
 */
export function ownMarksLacked(
  known: SequenceRecord,
  held: SequenceRecord | undefined,
  { member, step }: { member: Member; step: number },
): Receipt[] {
  const { definition } = known;
  if (!hasStrategy(definition) || (held && !isSameIdentity(held.definition, definition))) return [];
  return marksLacked(known, held)
    .filter((mark) => strategyOf(definition).isOwnMark?.(definition, mark, member, step))
    .map((mark) => ({ ...mark, nodeId: member.nodeId, sequence: definition.name }));
}
