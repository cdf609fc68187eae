import {
  memberAt,
  type Membership,
  memberWithId,
  withOffsetsLost,
  withoutOffsets,
} from "../protocol/membership.js";
import type { Database } from "../protocol/node.js";
import { withLockedContacts } from "./locks.js";
import {
  checkOffsets,
  newestMembership,
  planForcedRemoval,
  requireMembers,
} from "./preconditions.js";
import { dismiss, publish } from "./publish.js";
import type { CommandContext, Contact, NodeSession } from "./sessions.js";
import { finishCreations, gather, install } from "./transfer.js";

export interface Removal {
  readonly offsets: readonly number[];
  readonly force: boolean;
}

interface RemovalPlan {
  readonly before: Membership;
  readonly after: Membership;
  readonly survivors: readonly NodeSession[];
  /** The nodes that go in order, and whose marks are copied first. */
  readonly leaving: readonly NodeSession[];
}

/** Vacates offsets: in order, with their marks copied, or by force, for nodes that are gone. */
export function removeNodes(
  removal: Removal,
  databases: readonly Database[],
  context: CommandContext,
): Promise<void> {
  return withLockedContacts(databases, context, async (contacts) => {
    const plan = planRemoval(removal, contacts);
    const { before, after, survivors, leaving } = plan;
    await publish(before, [...survivors, ...leaving]);
    for (const node of leaving) {
      await node.write((session) => session.setPhase({ membership: before, phase: "leaving" }));
    }
    await install([...(await gather(leaving)).values()], survivors, before);
    await publish(after, survivors);
    await dismiss(after, contacts);
    if (removal.force) await finishCreations(survivors, after);
    sayRemoved(removal, plan, context);
  });
}

function planRemoval({ offsets, force }: Removal, contacts: readonly Contact[]): RemovalPlan {
  const before = newestMembership(contacts);
  checkOffsets(offsets, before);
  const held = offsets.filter((offset) => memberAt(before, offset));
  const plan = (force && held.length > 0 ? byForce : inOrder)(held, before, contacts);
  if (plan.survivors.some((node) => node.state.enrollment?.phase === "active")) return plan;
  throw new Error("that would leave no active node. Add or recover another node first");
}

function inOrder(offsets: number[], before: Membership, contacts: readonly Contact[]): RemovalPlan {
  const after = offsets.length > 0 ? withoutOffsets(before, offsets) : before;
  const members = requireMembers(before.members, before, contacts);
  const survivors = members.filter((node) => memberWithId(after, node.nodeId));
  return { before, after, survivors, leaving: members.filter((node) => !survivors.includes(node)) };
}

function byForce(offsets: number[], before: Membership, contacts: readonly Contact[]): RemovalPlan {
  const { lost, survivors } = planForcedRemoval(offsets, before, contacts);
  return { before, after: withOffsetsLost(before, lost), survivors, leaving: [] };
}

function sayRemoved(
  { offsets, force }: Removal,
  { before, after }: RemovalPlan,
  { say }: CommandContext,
): void {
  for (const offset of offsets.filter((offset) => !memberAt(before, offset))) {
    say(`Offset ${offset} is vacant already.`);
  }
  for (const { offset } of before.members.filter((member) => !memberAt(after, member.offset))) {
    say(
      force
        ? `Forced out the node at offset ${offset}. Its successor will start above the ceilings.`
        : `Removed the node at offset ${offset}; the others have its marks.`,
    );
  }
  say(
    force
      ? "Next: make sure that the old database stays stopped, and take its URL off every server."
      : "Next: take its URL off every server; then the database can be dropped.",
  );
}
