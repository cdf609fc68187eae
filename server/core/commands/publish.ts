import { type Membership, memberWithId } from "../protocol/membership.js";
import { trustedMembership } from "../protocol/standing.js";
import { type Contact, type NodeSession, reachedOf } from "./sessions.js";

/** Writes a membership to each in turn. Writing it again does nothing. */
export async function publish(
  membership: Membership,
  nodes: readonly NodeSession[],
): Promise<void> {
  for (const node of nodes) await node.write((session) => session.adopt({ membership }));
}

/** Lets databases that are no longer members know it, so that they stop. It is no fault if not. */
export async function dismiss(membership: Membership, contacts: readonly Contact[]): Promise<void> {
  for (const node of reachedOf(contacts)) {
    if (!trustedMembership(node.state) || memberWithId(membership, node.nodeId)) continue;
    await node.run((session) => session.adopt({ membership })).catch(() => undefined);
  }
}
