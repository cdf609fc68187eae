import { lineageOf, memberAt, type Membership } from "../protocol/membership.js";
import type { Database } from "../protocol/session.js";
import { activeUnder } from "../standing/memberships.js";
import type { CommandContext, Proposal } from "./context.js";
import {
  applyForcedChange,
  describeForcedChange,
  dismiss,
  type ForcedChange,
  ORDERED_CLOSED,
  planForcedChange,
  shrink,
} from "./forced-change.js";
import type { NodeSession } from "./sessions.js";
import { checkOffsets, withLocks } from "./survey.js";
import { finishCreations, publish } from "./transfer.js";

/** Vacates offsets: in order, with their marks copied, or by force, for nodes that are gone. */
export function removeNodes(
  { offsets, force }: { offsets: readonly number[]; force: boolean },
  databases: readonly Database[],
  context: CommandContext,
): Promise<void> {
  const { say, approve } = context;
  return withLocks(databases, context, async (survey) => {
    const before = survey.newestMembership();
    const isNamed = (node: NodeSession, under: Membership) =>
      offsets.includes(node.offsetIn(under) ?? 0);
    // Nodes of an earlier lineage may believe they hold these offsets. They are meant, not their heirs.
    const returned = survey.nodes.filter((node) => {
      const held = activeUnder(node.state);
      return held && lineageOf(held) < lineageOf(before) && isNamed(node, held);
    });
    if (force && returned.length > 0) return dismissReturned(returned, before, context);

    checkOffsets(offsets, before);
    const vacant = offsets.filter((offset) => !memberAt(before, offset));
    // With nobody to force out, only the last steps remain, as after a removal that was cut short.
    const isForced = force && vacant.length < offsets.length;
    const change = isForced ? planForcedChange(offsets, before, survey) : undefined;
    const members = change?.survivors ?? survey.inService(before);
    const leaving = members.filter((node) => isNamed(node, before));
    const staying = members.filter((node) => !leaving.includes(node));
    if (!staying.some(({ phase }) => phase === "active"))
      throw new Error("that would leave no active node. Add or recover another node first");
    const describe = () => (change ? describeForced(change) : describeInOrder(leaving, before));
    if (approve && !(await approve(await describe()))) return;

    if (change) await applyForcedChange(change, context);
    else await publish(before, [...staying, ...leaving]);
    for (const node of leaving)
      await node.write((session) => session.setPhase({ membership: before, phase: "leaving" }));
    const after = await shrink(change?.forced ?? before, staying, leaving);
    await dismiss(after, survey.nodes, context, { acrossLineages: force });
    if (force) await finishCreations(staying, after);

    for (const offset of vacant) say(`Offset ${offset} is vacant already.`);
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
  });
}

async function dismissReturned(
  nodes: readonly NodeSession[],
  membership: Membership,
  context: CommandContext,
): Promise<void> {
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

function describeInOrder(leaving: readonly NodeSession[], before: Membership): Proposal {
  const effects = leaving.map(
    (node) =>
      `copy the marks of ${node.address} to the others, and vacate offset ${node.offsetIn(before) ?? 0}`,
  );
  return { effects, costly: false };
}

async function describeForced(change: ForcedChange): Promise<Proposal> {
  const { forcedOut, closings, jumps } = await describeForcedChange(change, change.survivors);
  const later = jumps.map((jump) => `when the offset is filled again, ${jump}`);
  return { effects: [...forcedOut, ...closings, ...later], costly: true };
}
