import { isConfirmed } from "../protocol/instance.js";
import { type Member, type Membership, offsetFor } from "../protocol/membership.js";
import { describeNodeProblem } from "../protocol/node-problem.js";
import type { Database } from "../protocol/session.js";
import { lastSeenMs } from "../standing/copies.js";
import { isBelieved } from "../standing/rewinds.js";
import { findForgetful, forgetfulProblem } from "./compare.js";
import type { CommandContext } from "./context.js";
import { withLockedContacts } from "./locks.js";
import {
  checkAllAnswered,
  checkDurable,
  refusal,
  requireHolder,
  requireMembers,
  sessionOf,
} from "./preconditions.js";
import { membershipToStartFrom } from "./recovery-plan.js";
import { type Contact, type NodeSession, reachedOf, statesOf } from "./sessions.js";
import { copyRest, gather } from "./transfer.js";

interface ResumePlan {
  readonly membership: Membership;
  /** Every member that answers, fenced or not. */
  readonly members: readonly NodeSession[];
  readonly resumed: readonly (Member & { node: NodeSession })[];
}

/** Takes the operator's word that these fenced or unconfirmed nodes lost nothing, unless there is proof. */
export function resumeNodes(
  offsets: readonly number[],
  databases: readonly Database[],
  context: CommandContext,
): Promise<void> {
  return withLockedContacts(databases, context, async (contacts) => {
    const { membership, members, resumed } = await planResumption(offsets, contacts);
    const targets = resumed.map(({ node }) => node);
    for await (const sequences of targets.length > 0 ? gather(members, membership) : []) {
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
      const afterMs = lastSeenMs(node.state, statesOf(contacts));
      await node.write((session) => session.resume({ nodeId, membership }));
      await node.write((session) => session.confirm({ membership, instance, afterMs, compared }));
      context.say(`Resumed ${node.address} at offset ${offset}, with no jump.`);
    }
    for (const offset of offsets.filter(
      (offset) => !resumed.some((node) => node.offset === offset),
    )) {
      context.say(`The node at offset ${offset} is not fenced, and is confirmed.`);
    }
    context.say("Next: make sure that the old primary stays stopped, and run `ticketd check`.");
  });
}

async function planResumption(
  offsets: readonly number[],
  contacts: readonly Contact[],
): Promise<ResumePlan> {
  const membership = membershipToStartFrom(contacts);
  const resumed = offsets
    .map((offset) => requireHolder(offset, membership, contacts))
    .filter(({ node }) => node.fenced || !isConfirmed(node.state));
  const members = membership.members.flatMap((member) => sessionOf(member, contacts) ?? []);
  for (const { node, nodeId, offset } of resumed) {
    await checkDurable(node, node.state.enrollment?.trusted);
    if (node.state.enrollment?.forgot || node.phase === "joining") {
      throw new Error(
        `${node.address} ${node.phase === "joining" ? "never finished joining" : "is known to have lost commits"}, ` +
          `so it cannot be resumed. Run \`ticketd node recover ${offset}\``,
      );
    }
    const copy = reachedOf(contacts).find((other) => other !== node && other.nodeId === nodeId);
    if (copy) throw refusal(copy, "copied");
  }
  const vouchedFor = members.some(({ fenced, phase }) => !fenced && phase === "active");
  if (resumed.length > 0 && !vouchedFor) {
    // Whoever is not asked may be the only one to know that these were replaced.
    requireMembers(
      membership.members.filter((member) => !sessionOf(member, contacts)),
      membership,
      contacts,
    );
    checkAllAnswered(contacts);
  }
  const proofs = await findForgetful(members, membership);
  const proof = proofs.find(({ node }) => resumed.some((other) => other.node === node));
  if (proof) throw new Error(describeNodeProblem(forgetfulProblem(proof)));
  // A node that has been fenced knows nothing of that time, yet would be a witness from now on.
  const writing = members.filter(({ fenced, state }) => !fenced && !state.readOnly);
  const doubted = writing.find(({ state }) => !isBelieved(state, statesOf(writing)));
  const at = doubted && offsetFor(membership, doubted.nodeId);
  if (at && !offsets.includes(at) && resumed.some(({ node }) => node.fenced)) {
    throw new Error(
      `${doubted.address} has restarted, and a node that was fenced cannot tell whether it was restored. ` +
        `If it lost no commit either, run \`ticketd node resume ${[...offsets, at].join(" ")}\`. ` +
        `Otherwise run \`ticketd node recover ${offsets.join(" ")}\``,
    );
  }
  return { membership, members, resumed };
}
