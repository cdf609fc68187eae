import assert from "node:assert/strict";
import {
  MAX_STEP,
  type Member,
  memberAt,
  type Membership,
  memberWithId,
  vacantOffsets,
  withJoiners,
} from "../protocol/membership.js";
import type { Database } from "../protocol/node.js";
import { enroll, join, NEW_URL_ADVICE, sayWorkersClosed } from "./join.js";
import { withLockedContacts } from "./locks.js";
import { checkWritable, newestMembership, requireMembers } from "./preconditions.js";
import { publish } from "./publish.js";
import { type CommandContext, type Contact, mustReach, type NodeSession } from "./sessions.js";

interface AdditionPlan {
  readonly before: Membership;
  readonly survivors: readonly NodeSession[];
  readonly offset: number;
}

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
    const finished = finishedAddition(node, before);
    if (finished)
      context.say(`${node.address} has been added already, at offset ${finished.offset}.`);
    else await applyAddition(node, planAddition(node, before, contacts), context);
    context.say(NEW_URL_ADVICE);
  });
}

/** The member that this database became in the last change. Throws for any other former node. */
function finishedAddition(node: NodeSession, before: Membership): Member | undefined {
  const { enrollment } = node.state;
  if (!enrollment || (enrollment.phase === "joining" && !enrollment.fenced)) return undefined;
  const member = memberWithId(before, node.nodeId);
  if (before.version > 1 && member?.joinedVersion === before.version && !enrollment.fenced)
    return member;
  throw new Error(
    `${node.address} ${member ? `is the node at offset ${member.offset}` : "has been a node before"}. ` +
      "Add an empty database, or use `ticketd node recover OFFSET=URL` for a restored one",
  );
}

function planAddition(
  node: NodeSession,
  before: Membership,
  contacts: readonly Contact[],
): AdditionPlan {
  // An earlier run that was cut short may have listed it.
  const listed = memberWithId(before, node.nodeId);
  const survivors = requireMembers(
    before.members.filter((other) => other !== listed),
    before,
    contacts,
  );
  const offset = listed?.offset ?? vacantOffsets(before)[0] ?? before.step + 1;
  if (offset > before.step && before.step * 2 > MAX_STEP) {
    throw new Error(`no offset is vacant, and the step cannot grow past ${MAX_STEP}`);
  }
  return { before, survivors, offset };
}

async function applyAddition(
  node: NodeSession,
  { before, survivors, offset }: AdditionPlan,
  context: CommandContext,
): Promise<void> {
  await publish(before, survivors);
  const membership = memberAt(before, offset)
    ? before
    : withJoiners(before, [{ offset, ...(await enroll(node, before, context.runtime.uuid())) }]);
  await join({ membership, survivors, joiners: [node] });

  if (membership.step > before.step) {
    context.say(`Doubled the step from ${before.step} to ${membership.step}.`);
  }
  context.say(`Added ${node.address} at offset ${offset} of ${membership.step}.`);
  if (memberAt(membership, offset)?.replacesLost) sayWorkersClosed(context);
}
