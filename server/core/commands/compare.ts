import { ownMarksLacked } from "../levelling/own-marks.js";
import { type Member, type Membership, memberWithId } from "../protocol/membership.js";
import type { Receipt } from "../protocol/node.js";
import type { NodeProblem } from "../protocol/node-problem.js";
import { combineAll, type SequenceRecord } from "../protocol/records.js";
import type { NodeSession } from "./sessions.js";
import { pagesOf } from "./transfer.js";

export interface Proof {
  readonly node: NodeSession;
  readonly offset: number;
  /** A mark that the node granted, that a peer knows, and that the node no longer holds. */
  readonly receipt: Receipt;
}

/**
 * Finds the members that have forgotten marks. A false fence is costly: only members count, on either
 * side, and only marks that nobody else can have granted.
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
  const peers = members.map(({ node }) => node);
  const proofs = new Map<NodeSession, Proof>();
  for await (const lists of pagesOf(peers)) {
    const known = [...combineAll(lists.flat()).values()];
    for (const [at, { node, member }] of members.entries()) {
      const lacked = (records: readonly SequenceRecord[], list: readonly SequenceRecord[]) => {
        const [held, owner] = [combineAll(list), { member, step: membership.step }];
        return records.flatMap((record) =>
          ownMarksLacked(record, held.get(record.definition.name), owner),
        );
      };
      const names = proofs.has(node)
        ? []
        : lacked(known, lists[at] ?? []).map(({ sequence }) => sequence);
      if (names.length === 0) continue;
      const again = await node.run((session) => session.readSequences({ names }));
      const [receipt] = lacked(
        known.filter(({ definition }) => names.includes(definition.name)),
        again,
      );
      if (!receipt) continue;
      for (const peer of peers) await peer.reread();
      if (
        isStillOwner(node, member, membership) &&
        !peers.some((peer) => knowsItGone(peer, member, membership))
      )
        proofs.set(node, { node, offset: member.offset, receipt });
    }
  }
  return [...proofs.values()];
}

/** Slots change hands with the membership, and a lagging standby has lost nothing yet. */
function isStillOwner(
  { state }: NodeSession,
  { nodeId }: Member,
  { version }: Membership,
): boolean {
  const { enrollment, standby } = state;
  return !standby && enrollment?.nodeId === nodeId && enrollment.membership.version <= version;
}

/** Such a peer, even a fenced one, may hold a successor's marks in the member's slots. */
function knowsItGone(peer: NodeSession, { nodeId }: Member, { version }: Membership): boolean {
  const known = peer.state.enrollment?.membership;
  return known !== undefined && known.version > version && !memberWithId(known, nodeId);
}

export function forgetfulProblem({
  node,
  offset,
  receipt: { sequence, mark },
}: Proof): NodeProblem {
  return { code: "forgetful", address: node.address, offset, sequence, mark };
}
