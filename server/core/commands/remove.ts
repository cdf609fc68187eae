import {
  memberAt,
  type Membership,
  withOffsetsLost,
  withoutOffsets,
} from "../protocol/membership.js";
import type { Database } from "../protocol/node.js";
import { newestMembership, requireMembers, sessionOf } from "./preconditions.js";
import { dismiss, publish } from "./publish.js";
import {
  type CommandContext,
  type Contact,
  type NodeSession,
  withLockedContacts,
} from "./sessions.js";
import { finishCreations, gather, install } from "./transfer.js";

/**
 * The offsets to force out, and the members that stay. A node that never finished joining goes as
 * well: the marks that it was to copy may be among those lost.
 */
export function planForcedRemoval(
  offsets: readonly number[],
  membership: Membership,
  contacts: readonly Contact[],
): { lost: number[]; survivors: NodeSession[] } {
  const staying = membership.members.filter(
    (member) =>
      !offsets.includes(member.offset) &&
      sessionOf(member, contacts)?.state.enrollment?.phase !== "joining",
  );
  return {
    lost: membership.members.filter((m) => !staying.includes(m)).map((m) => m.offset),
    survivors: requireMembers(staying, membership, contacts),
  };
}

function checkSomeStay(survivors: readonly NodeSession[]): void {
  if (survivors.some((node) => node.state.enrollment?.phase === "active")) return;
  throw new Error("that would leave no active node. Add or recover another node first");
}

/** Vacates offsets: in order, with their marks copied, or by force, for nodes that are gone. */
export function removeNodes(
  { offsets, force }: { offsets: readonly number[]; force: boolean },
  databases: readonly Database[],
  context: CommandContext,
): Promise<void> {
  return withLockedContacts(databases, context, async (contacts) => {
    const before = newestMembership(contacts);
    const beyond = offsets.find((offset) => offset > before.step);
    if (beyond) throw new Error(`there is no offset ${beyond}: the step is ${before.step}`);
    const held = offsets.filter((offset) => memberAt(before, offset));
    const after = await (force && held.length > 0 ? forceOut : retire)(held, before, contacts);
    await dismiss(after, contacts);
    if (force) await finishCreations(requireMembers(after.members, after, contacts), after);

    for (const offset of offsets.filter((offset) => !held.includes(offset))) {
      context.say(`Offset ${offset} is vacant already.`);
    }
    for (const { offset } of before.members.filter((member) => !memberAt(after, member.offset))) {
      context.say(
        force
          ? `Forced out the node at offset ${offset}. Its successor will start above the ceilings.`
          : `Removed the node at offset ${offset}; the others have its marks.`,
      );
    }
    context.say(
      force
        ? "Next: make sure that the old database stays stopped, and take its URL off every server."
        : "Next: take its URL off every server; then the database can be dropped.",
    );
  });
}

async function retire(
  offsets: number[],
  before: Membership,
  contacts: readonly Contact[],
): Promise<Membership> {
  const members = requireMembers(before.members, before, contacts);
  const isLeaving = (index: number) => offsets.includes(before.members[index]?.offset ?? 0);
  const leaving = members.filter((_, index) => isLeaving(index));
  const survivors = members.filter((_, index) => !isLeaving(index));
  checkSomeStay(survivors);
  await publish(before, members);
  if (leaving.length === 0) return before;

  for (const node of leaving) {
    await node.write((session) => session.setPhase({ membership: before, phase: "leaving" }));
  }
  await install([...(await gather(leaving)).values()], survivors, before);
  const after = withoutOffsets(before, offsets);
  await publish(after, survivors);
  return after;
}

async function forceOut(
  offsets: number[],
  before: Membership,
  contacts: readonly Contact[],
): Promise<Membership> {
  const { lost, survivors } = planForcedRemoval(offsets, before, contacts);
  checkSomeStay(survivors);
  const after = withOffsetsLost(before, lost);
  await publish(before, survivors);
  await publish(after, survivors);
  return after;
}
