// Whether a node has lost commits: who may vouch that it has not, and what proves that it has.
import { type Definition, isSameIdentity } from "../protocol/definition.js";
import { isConfirmed } from "../protocol/instance.js";
import { type Member, type Membership, memberWithId } from "../protocol/membership.js";
import type { NodeState, Receipt, Receipts } from "../protocol/node.js";
import type { Mark, SequenceRecord } from "../protocol/records.js";

const MAX_FORMER_MEMBERS = 2;

/**
 * Whether what this node grants may be used. One that has restarted needs a witness: another member
 * that takes writes. A peer that is fenced or cannot write has recorded nothing of late, so it would
 * agree with a node that has forgotten.
 */
export function isBelieved(state: NodeState, witnesses: readonly NodeState[]): boolean {
  const isOther = ({ enrollment }: NodeState) => enrollment?.nodeId !== state.enrollment?.nodeId;
  return isConfirmed(state) || witnesses.some(isOther);
}

/** A former member may yet be mistaken for a current one, so the latest of those keep their receipts. */
export function receiptsWorthKeeping(receipts: Receipts, membership: Membership): Receipts {
  const former = Object.keys(receipts).filter((nodeId) => !memberWithId(membership, nodeId));
  const dropped = former.slice(0, -MAX_FORMER_MEMBERS);
  return Object.fromEntries(Object.entries(receipts).filter(([id]) => !dropped.includes(id)));
}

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
  strategy: { isOwnMark?(of: Definition, mark: Mark, member: Member, step: number): boolean },
): Receipt[] {
  const { definition } = known;
  if (held && !isSameIdentity(held.definition, definition)) return [];
  return marksLacked(known, held)
    .filter((mark) => strategy.isOwnMark?.(definition, mark, member, step))
    .map((mark) => ({ ...mark, nodeId: member.nodeId, sequence: definition.name }));
}

/**
 * Whether the member's slots are still its own. A peer that knows it to be gone, even a fenced one, may
 * hold a successor's marks there. And a standby that lags has lost nothing yet.
 */
export function isStillOwner(
  { enrollment, standby }: NodeState,
  peers: readonly NodeState[],
  { nodeId, version }: { nodeId: string; version: number },
): boolean {
  if (standby || enrollment?.nodeId !== nodeId || enrollment.membership.version > version)
    return false;
  const known = peers.flatMap((peer) => peer.enrollment?.membership ?? []);
  return known.every((held) => held.version <= version || memberWithId(held, nodeId));
}
