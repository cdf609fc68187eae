import { isConfirmed } from "../protocol/instance.js";
import { isSameMembership } from "../protocol/membership.js";
import { combineAll } from "../protocol/records.js";
import { lowerCeiling, type Members, needsLowering } from "../strategies/lowering.js";
import type { CommandContext } from "./context.js";
import type { NodeSession } from "./sessions.js";
import { install, pagesOf } from "./transfer.js";

/**
 * Lowers the ceilings that are too far up, if these are all the members and all are sound. Otherwise
 * each is left to the first server that serves its sequence.
 */
export async function lowerCeilings(
  nodes: readonly NodeSession[],
  { say }: Pick<CommandContext, "say">,
): Promise<void> {
  for (const node of nodes) await node.reread();
  const sound = nodes.filter((n) => n.phase === "active" && !n.fenced && isConfirmed(n.state));
  const membership = sound[0]?.state.enrollment?.membership;
  if (!membership) return;
  const all = membership.members.flatMap(({ nodeId }) =>
    sound.filter(
      ({ state: { enrollment } }) =>
        enrollment?.nodeId === nodeId && isSameMembership(enrollment.membership, membership),
    ),
  );
  if (!membership.members.every(({ nodeId }, at) => all[at]?.nodeId === nodeId)) return;
  const members: Members<NodeSession> = {
    membership,
    all,
    merge: (node, records) => install(records, [node], membership).then(() => true),
    read: async (node, name) => (await node.run((to) => to.readSequences({ names: [name] })))[0],
  };
  for await (const lists of pagesOf(all)) {
    for (const [name, record] of combineAll(lists.flat())) {
      const lowered = needsLowering(record, membership) && (await lowerCeiling(record, members));
      if (lowered) say(`Lowered the ceiling of sequence "${name}" to ${lowered.granted}.`);
    }
  }
}
