import {
  isSameLineage,
  type Membership,
  memberWithId,
  seatsOf,
  withoutOffsets,
} from "../protocol/membership.js";
import { vouchedMembership } from "../standing/memberships.js";
import type { CommandContext } from "./context.js";
import { type Contact, type NodeSession, reachedOf } from "./sessions.js";
import { copyRest, gather, install } from "./transfer.js";

/** Writes a membership to each in turn. Writing it again does nothing. */
export async function publish(
  membership: Membership,
  nodes: readonly NodeSession[],
): Promise<void> {
  for (const node of nodes) await node.write((session) => session.adopt({ membership }));
}

/** Lets databases that are no longer members know it, so that they stop. Says which did not hear. */
export async function dismiss(
  membership: Membership,
  contacts: readonly Contact[],
  { say, acrossLineages }: CommandContext & { acrossLineages: boolean },
): Promise<void> {
  for (const node of reachedOf(contacts)) {
    const held = vouchedMembership(node.state);
    if (!held || memberWithId(membership, node.nodeId)) continue;
    const across = acrossLineages && !isSameLineage(held, membership);
    await node
      .write((session) =>
        across ? session.changeLineage({ membership }) : session.adopt({ membership }),
      )
      .catch(() => {
        say(
          `Warning: ${node.address} could not be told that it is no longer a node. Stop it for good, ` +
            "and never name it as a survivor.",
        );
      });
  }
}

/**
 * An ordinary removal. Gives every staying member the highest marks of all, and only then gives up
 * the seats of those that leave, and any that were empty.
 */
export async function shrink(
  before: Membership,
  staying: readonly NodeSession[],
  leaving: readonly NodeSession[] = [],
): Promise<Membership> {
  if (staying.length === seatsOf(before) && leaving.length === 0) return before;
  const sources = [...staying, ...leaving];
  for await (const records of gather(sources, before)) {
    await install(records, staying, before);
    await copyRest(records, { sources, targets: staying }, before);
  }
  const offsets = leaving.flatMap(({ nodeId }) => memberWithId(before, nodeId)?.offset ?? []);
  const after = withoutOffsets(before, offsets);
  await publish(after, staying);
  return after;
}
