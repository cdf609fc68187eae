import { isConfirmed } from "../protocol/instance.js";
import type { Member, Membership } from "../protocol/membership.js";
import { describeNodeProblem } from "../protocol/node-problem.js";
import type { Database } from "../protocol/session.js";
import { lastSeenMs } from "../standing/copies.js";
import { findForgetful, forgetfulProblem } from "./compare.js";
import type { CommandContext } from "./context.js";
import type { NodeSession } from "./sessions.js";
import { doubtedAmong, type Survey, withLocks } from "./survey.js";
import { copyRest, gather } from "./transfer.js";

/** Takes the operator's word that these fenced or unconfirmed nodes lost nothing, unless there is proof. */
export function resumeNodes(
  offsets: readonly number[],
  databases: readonly Database[],
  context: CommandContext,
): Promise<void> {
  return withLocks(databases, context, async (survey) => {
    const membership = survey.membershipToRecover();
    const named = offsets.map((offset) => survey.at(offset, membership));
    const resumed = named.filter(({ node }) => node.fenced || !isConfirmed(node.state));
    const members = survey.holders(membership);
    await checkResumable(resumed, offsets, membership, survey);
    const targets = resumed.map(({ node }) => node);
    const pages = targets.length > 0 ? gather(members, membership) : [];
    for await (const { known: sequences } of pages) {
      for (const node of targets)
        await node.write((session) => session.catchUp({ membership, sequences }));
      await copyRest(sequences, { sources: members, targets }, membership);
    }
    // A peer that stays fenced or cannot write may lack anything, so it counts as one that is down.
    const writing = members.filter(
      (node) => targets.includes(node) || !(node.fenced || node.state.readOnly),
    );
    const compared = writing.length === membership.members.length;
    for (const { node, nodeId, offset } of resumed) {
      const { instance } = node.state;
      const afterMs = lastSeenMs(node.state, survey.states);
      await node.write((session) => session.resume({ nodeId, membership }));
      await node.write((session) => session.confirm({ membership, instance, afterMs, compared }));
      context.say(`Resumed ${node.address} at offset ${offset}, with no jump.`);
    }
    for (const { offset } of named.filter((member) => !resumed.includes(member)))
      context.say(`The node at offset ${offset} is not fenced, and is confirmed.`);
    context.say("Next: make sure that the old primary stays stopped, and run `ticketd check`.");
  });
}

async function checkResumable(
  resumed: readonly (Member & { node: NodeSession })[],
  offsets: readonly number[],
  membership: Membership,
  survey: Survey,
): Promise<void> {
  const members = survey.holders(membership);
  for (const { node, nodeId, offset } of resumed) {
    await node.checkDurable(node.trusted);
    if (node.state.enrollment?.forgot || node.phase === "joining") {
      throw new Error(
        `${node.address} ${node.phase === "joining" ? "never finished joining" : "is known to have lost commits"}, ` +
          `so it cannot be resumed. Run \`ticketd node recover ${offset}\``,
      );
    }
    const copy = survey.nodes.find((other) => other !== node && other.nodeId === nodeId);
    if (copy) throw copy.refusal("copied");
  }
  const vouchedFor = members.some(({ fenced, phase }) => !fenced && phase === "active");
  if (resumed.length > 0 && !vouchedFor) {
    // Whoever is not asked may be the only one to know that these were replaced.
    for (const member of membership.members) survey.reach(member);
    survey.checkAllAnswered();
  }
  const proofs = await findForgetful(members, membership);
  const proof = proofs.find(({ node }) => resumed.some((other) => other.node === node));
  if (proof) throw new Error(describeNodeProblem(forgetfulProblem(proof)));
  // A node that has been fenced knows nothing of that time, yet would be a witness from now on.
  const writing = members.filter(({ fenced, state }) => !fenced && !state.readOnly);
  const [doubted] = doubtedAmong(writing);
  const at = doubted?.offsetIn(membership);
  if (doubted && at && !offsets.includes(at) && resumed.some(({ node }) => node.fenced)) {
    throw new Error(
      `${doubted.address} has restarted, and a node that was fenced cannot tell whether it was restored. ` +
        `If it lost no commit either, run \`ticketd node resume ${[...offsets, at].join(" ")}\`. ` +
        `Otherwise run \`ticketd node recover ${offsets.join(" ")}\``,
    );
  }
}
