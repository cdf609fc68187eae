import { isSameIdentity } from "../protocol/definition.js";
import { type Member, type Membership, memberWithId } from "../protocol/membership.js";
import type { Receipt } from "../protocol/node.js";
import type { NodeProblem } from "../protocol/node-problem.js";
import { blankRecord, type SequenceRecord } from "../protocol/records.js";
import { strategyOf } from "../strategies/table.js";
import type { NodeSession } from "./sessions.js";
import { gather } from "./transfer.js";

export interface Proof {
  readonly node: NodeSession;
  readonly offset: number;
  /** A mark that the node granted, that a peer knows, and that the node no longer holds. */
  readonly receipt: Receipt;
}

/**
 * Finds the members that have forgotten marks. A node commits a mark before any peer hears of it, so
 * the peers are read first. A false fence is costly: only members count, on either side, and only
 * marks that nobody else can have granted.
 */
export async function findForgetful(
  nodes: readonly NodeSession[],
  membership: Membership,
): Promise<Proof[]> {
  const members = nodes.flatMap((node) => {
    const member = memberWithId(membership, node.nodeId);
    return member && node.phase !== "joining" ? [{ node, member }] : [];
  });
  if (members.length < 2) return [];
  const known = await gather(members.map(({ node }) => node));
  for (const { node } of members) await node.reread();
  const proofs = [];
  for (const { node, member } of members) {
    if (members.some((peer) => knowsItGone(peer.node, member, membership))) continue;
    const held = await gather([node]);
    await node.reread();
    // Slots change hands with the membership, and a lagging standby has lost nothing yet.
    const { enrollment, standby } = node.state;
    if (
      standby ||
      enrollment?.nodeId !== member.nodeId ||
      enrollment.membership.version > membership.version
    )
      continue;
    const [receipt] = missingMarks(known, held, member, membership.step);
    if (receipt) proofs.push({ node, offset: member.offset, receipt });
  }
  return proofs;
}

/** Such a peer, even a fenced one, may hold a successor's marks in the member's slots. */
function knowsItGone(peer: NodeSession, { nodeId }: Member, { version }: Membership): boolean {
  const known = peer.state.enrollment?.membership;
  return known !== undefined && known.version > version && !memberWithId(known, nodeId);
}

function* missingMarks(
  known: Map<string, SequenceRecord>,
  held: Map<string, SequenceRecord>,
  member: Member,
  step: number,
): Generator<Receipt> {
  for (const [sequence, { definition, marks }] of known) {
    const own = held.get(sequence) ?? blankRecord(definition);
    if (!isSameIdentity(own.definition, definition)) continue;
    const ownMarks = new Map(own.marks.map(({ slot, mark }) => [slot, mark]));
    for (const mark of marks) {
      if (mark.mark <= (ownMarks.get(mark.slot) ?? 0n)) continue;
      if (strategyOf(definition).isOwnMark?.(definition, mark, member, step)) {
        yield { ...mark, nodeId: member.nodeId, sequence };
      }
    }
  }
}

export function forgetfulProblem({
  node,
  offset,
  receipt: { sequence, mark },
}: Proof): NodeProblem {
  return { code: "forgetful", address: node.address, offset, sequence, mark };
}
