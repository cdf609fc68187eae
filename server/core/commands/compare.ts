import { type Membership, memberWithId } from "../protocol/membership.js";
import type { Receipt } from "../protocol/node.js";
import type { NodeProblem } from "../protocol/node-problem.js";
import { combineAll, type SequenceRecord } from "../protocol/records.js";
import { isStillOwner, ownMarksLacked } from "../standing/rewinds.js";
import { hasStrategy, strategyOf } from "../strategies/table.js";
import { type NodeSession, statesOf } from "./sessions.js";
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
    const known = [...combineAll(lists.flat()).values()].filter((one) =>
      hasStrategy(one.definition),
    );
    for (const [at, { node, member }] of members.entries()) {
      const lacked = (list: readonly SequenceRecord[]) => {
        const [held, owner] = [combineAll(list), { member, step: membership.step }];
        return known.flatMap((one) =>
          ownMarksLacked(one, held.get(one.definition.name), owner, strategyOf(one.definition)),
        );
      };
      const names = lacked(lists[at] ?? []).map(({ sequence }) => sequence);
      if (names.length === 0 || proofs.has(node)) continue;
      const again = await node.run((session) => session.readSequences({ names }));
      const receipt = lacked(again).find(({ sequence }) => names.includes(sequence));
      if (!receipt) continue;
      for (const peer of peers) await peer.reread();
      if (isStillOwner(node.state, statesOf(peers), { ...member, version: membership.version }))
        proofs.set(node, { node, offset: member.offset, receipt });
    }
  }
  return [...proofs.values()];
}

export function forgetfulProblem({
  node,
  offset,
  receipt: { sequence, mark },
}: Proof): NodeProblem {
  return { code: "forgetful", address: node.address, offset, sequence, mark };
}
