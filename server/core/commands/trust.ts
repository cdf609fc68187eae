import type { Database } from "../protocol/session.js";
import type { CommandContext } from "./context.js";
import { withLocks } from "./survey.js";

/** Records, or takes back, the operator's word that a node's storage keeps every commit. */
export function trustNodes(
  { offsets, trusted }: { offsets: readonly number[]; trusted: boolean },
  databases: readonly Database[],
  context: CommandContext,
): Promise<void> {
  return withLocks(databases, context, async (survey) => {
    // A node whose timeline is hidden counts as fenced, and this command is its cure.
    const hidden = survey.states.some(({ enrollment }) => enrollment?.timelineHidden);
    const membership = hidden ? survey.membershipToRecover() : survey.newestMembership();
    const nodes = offsets.map((offset) => survey.at(offset, membership));
    for (const { node, offset } of nodes) {
      await node.checkDurable(trusted);
      const { forgot, timelineHidden } = node.state.enrollment ?? {};
      if (node.fenced && (forgot === true || !timelineHidden)) throw node.refusal("fenced", offset);
    }
    for (const { node, offset } of nodes) {
      const answer = await node.run((session) => session.setTrust({ membership, trusted }));
      if ("refused" in answer) throw node.refusal("fenced", offset);
      context.say(
        trusted
          ? `Trusting ${node.address} at offset ${offset}: a failover no longer fences it.`
          : `No longer trusting ${node.address} at offset ${offset}: a promotion fences it again.`,
      );
    }
    if (trusted) {
      context.say(
        "A physical restore or clone of it now goes unseen too. Run `ticketd node recover` after one.",
      );
    }
  });
}
