import assert from "node:assert/strict";
import { MAX_STEP, memberWithId, vacantOffsets, withJoiners } from "../protocol/membership.js";
import type { Database } from "../protocol/node.js";
import { enroll, join, NEW_URL_ADVICE, sayWorkersClosed } from "./join.js";
import { checkWritable, newestMembership, requireMembers } from "./preconditions.js";
import { publish } from "./publish.js";
import { type CommandContext, mustReach, withLockedContacts } from "./sessions.js";

/** Gives an empty database the lowest vacant offset, doubling the step if there is none. */
export function addNode(
  added: Database,
  databases: readonly Database[],
  context: CommandContext,
): Promise<void> {
  return withLockedContacts([...databases, added], context, async (contacts) => {
    const contact = contacts.at(-1);
    assert(contact);
    const node = mustReach(contact);
    checkWritable(node);
    const before = newestMembership(contacts);
    const { enrollment } = node.state;
    let member = memberWithId(before, node.nodeId);
    if (enrollment && (enrollment.phase !== "joining" || enrollment.fenced)) {
      const justAdded = before.version > 1 && member?.joinedVersion === before.version;
      if (!justAdded || enrollment.fenced) {
        throw new Error(
          `${node.address} ${member ? `is the node at offset ${member.offset}` : "has been a node before"}. ` +
            "Add an empty database, or use `ticketd node recover OFFSET=URL` for a restored one",
        );
      }
      context.say(`${node.address} has been added already, at offset ${member?.offset ?? 0}.`);
      context.say(NEW_URL_ADVICE);
      return;
    }

    const others = before.members.filter((other) => other !== member);
    const survivors = requireMembers(others, before, contacts);
    await publish(before, survivors);
    let membership = before;
    if (!member) {
      const [offset = before.step + 1] = vacantOffsets(before);
      if (offset > before.step && before.step * 2 > MAX_STEP) {
        throw new Error(`no offset is vacant, and the step cannot grow past ${MAX_STEP}`);
      }
      const joiner = await enroll(node, before, context.runtime.uuid());
      membership = withJoiners(before, [{ offset, ...joiner }]);
      member = memberWithId(membership, joiner.nodeId);
      assert(member);
    }
    await join({ membership, survivors, joiners: [node] });

    if (membership.step > before.step) {
      context.say(`Doubled the step from ${before.step} to ${membership.step}.`);
    }
    context.say(`Added ${node.address} at offset ${member.offset} of ${membership.step}.`);
    if (member.replacesLost) sayWorkersClosed(context);
    context.say(NEW_URL_ADVICE);
  });
}
