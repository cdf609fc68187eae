import { lineageOf, memberAt, type Membership, offsetFor } from "../protocol/membership.js";
import type { Database } from "../protocol/session.js";
import { activeUnder } from "../standing/memberships.js";
import type { CommandContext, Proposal } from "./context.js";
import {
  applyForcedChange,
  describeForcedChange,
  type ForcedChange,
  ORDERED_CLOSED,
  planForcedChange,
} from "./forced-change.js";
import { withLockedContacts } from "./locks.js";
import { checkOffsets, newestMembership, requireMembers } from "./preconditions.js";
import { dismiss, publish, shrink } from "./publish.js";
import { type Contact, type NodeSession, reachedOf } from "./sessions.js";
import { finishCreations, gather } from "./transfer.js";

export interface Removal {
  readonly offsets: readonly number[];
  readonly force: boolean;
}

/** In an ordinary removal, `forced` is the same as `before`. */
interface RemovalPlan extends ForcedChange {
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
    const returned = removal.force ? returnedNodes(removal, contacts) : [];
    if (returned.length > 0) return dismissReturned(returned, contacts, context);
    const plan = planRemoval(removal, contacts);
    if (context.approve && !(await context.approve(await describeRemoval(plan)))) return;
    const { before, forced, survivors, leaving } = plan;
    await applyForcedChange(plan, context);
    await publish(before, leaving);
    for (const node of leaving) {
      await node.write((session) => session.setPhase({ membership: before, phase: "leaving" }));
    }
    const after = await shrink(forced, survivors, leaving);
    await dismiss(after, contacts, { ...context, acrossLineages: removal.force });
    if (removal.force) await finishCreations(survivors, after);
    sayRemoved(removal, before, after, context);
  });
}

/** Nodes of an earlier lineage that believe they hold these offsets. They are meant, not their heirs. */
function returnedNodes({ offsets }: Removal, contacts: readonly Contact[]): NodeSession[] {
  const lineage = lineageOf(newestMembership(contacts));
  return reachedOf(contacts).filter(({ state, nodeId }) => {
    const held = activeUnder(state);
    return held && lineageOf(held) < lineage && offsets.includes(offsetFor(held, nodeId) ?? 0);
  });
}

async function dismissReturned(
  nodes: readonly NodeSession[],
  contacts: readonly Contact[],
  context: CommandContext,
): Promise<void> {
  const membership = newestMembership(contacts);
  const effects = nodes.map(
    ({ address }) => `dismiss ${address}, a node from before the last recovery`,
  );
  if (context.approve && !(await context.approve({ effects, costly: true }))) return;
  for (const node of nodes) {
    await node.write((session) => session.changeLineage({ membership }));
    context.say(
      `Dismissed ${node.address}, a node from before the last recovery. The present nodes are as they were.`,
    );
  }
  context.say("Next: take its URL off every server.");
}

function planRemoval({ offsets, force }: Removal, contacts: readonly Contact[]): RemovalPlan {
  const before = newestMembership(contacts);
  checkOffsets(offsets, before);
  const held = offsets.filter((offset) => memberAt(before, offset));
  const plan =
    force && held.length > 0
      ? { ...planForcedChange(held, before, contacts), leaving: [] }
      : planInOrder(held, before, contacts);
  if (plan.survivors.some(({ phase }) => phase === "active")) return plan;
  throw new Error("that would leave no active node. Add or recover another node first");
}

function planInOrder(
  offsets: number[],
  before: Membership,
  contacts: readonly Contact[],
): RemovalPlan {
  const members = requireMembers(before.members, before, contacts);
  const leaving = members.filter(({ nodeId }) => offsets.includes(offsetFor(before, nodeId) ?? 0));
  return {
    before,
    forced: before,
    survivors: members.filter((node) => !leaving.includes(node)),
    leaving,
  };
}

async function describeRemoval(plan: RemovalPlan): Promise<Proposal> {
  const { before, forced, survivors, leaving } = plan;
  if (forced === before) {
    const effects = leaving.map(
      ({ address, nodeId }) =>
        `copy the marks of ${address} to the others, and vacate offset ${offsetFor(before, nodeId) ?? 0}`,
    );
    return { effects, costly: false };
  }
  const { forcedOut, closings, jumps } = await describeForcedChange(
    plan,
    gather(survivors, before),
  );
  const later = jumps.map((jump) => `when the offset is filled again, ${jump}`);
  return { effects: [...forcedOut, ...closings, ...later], costly: true };
}

function sayRemoved(
  { offsets, force }: Removal,
  before: Membership,
  after: Membership,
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
  if (after.orderedClosedVersion !== before.orderedClosedVersion) say(ORDERED_CLOSED);
  say(
    force
      ? "Next: make sure that the old database stays stopped, and take its URL off every server."
      : "Next: take its URL off every server; then the database can be dropped.",
  );
}
