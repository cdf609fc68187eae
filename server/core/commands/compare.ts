import { type Membership, memberWithId } from "../protocol/membership.js";
import type { Receipt } from "../protocol/node.js";
import type { NodeProblem } from "../protocol/node-problem.js";
import { combineAll, type SequenceRecord } from "../protocol/records.js";
import { isStillOwner, ownMarksLacked } from "../standing/rewinds.js";
import { hasStrategy, strategyOf } from "../strategies/table.js";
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
  for await (const page of pagesOf(peers)) {
    const known = page.known.filter(({ definition }) => hasStrategy(definition));
    for (const { node, member } of members) {
      const owner = { member, step: membership.step };
      const lacked = (record: SequenceRecord, own: SequenceRecord | undefined) =>
        ownMarksLacked(record, own, owner, strategyOf(record.definition));
      const suspects = known.filter((one) => lacked(one, page.heldBy(node, one)).length > 0);
      if (suspects.length === 0 || proofs.has(node)) continue;
      const names = suspects.map(({ definition }) => definition.name);
      const again = combineAll(await node.sequences({ names }));
      const [receipt] = suspects.flatMap((one) => lacked(one, again.get(one.definition.name)));
      if (!receipt) continue;
      for (const peer of peers) await peer.reread();
      const states = peers.map(({ state }) => state);
      if (isStillOwner(node.state, states, { ...member, version: membership.version }))
        proofs.set(node, { node, offset: member.offset, receipt });
    }
  }
  return [...proofs.values()];
}

export function forgetfulProblem({ node, offset, receipt }: Proof): NodeProblem {
  const { sequence, mark } = receipt;
  return { code: "forgetful", address: node.address, offset, sequence, mark };
}
