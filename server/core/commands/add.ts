import assert from "node:assert/strict";
import {
  majorityOf,
  MAX_STEP,
  seatsOf,
  type Member,
  memberAt,
  type Membership,
  memberWithId,
  vacantOffsets,
  withJoiners,
} from "../protocol/membership.js";
import type { Database } from "../protocol/session.js";
import { hasStrategy, strategyOf } from "../strategies/table.js";
import type { CommandContext } from "./context.js";
import { checkedClockMs, enroll, join, NEW_URL_ADVICE, sayWorkersClosed } from "./join.js";
import { withLockedContacts } from "./locks.js";
import { checkDurable, newestMembership, requireMembers } from "./preconditions.js";
import { publish } from "./publish.js";
import { type Contact, mustReach, type NodeSession } from "./sessions.js";
import { gather } from "./transfer.js";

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
    await checkDurable(node, context.trustStorage);
    const before = newestMembership(contacts);
    const finished = finishedAddition(node, before);
    if (finished) {
      context.say(`${node.address} has been added already, at offset ${finished.offset}.`);
    } else {
      const plan = planAddition(node, before, contacts);
      const costly = await stopsSequences(plan);
      if (costly) context.say(URL_FIRST);
      const effects = [`make ${node.address} the node at offset ${plan.offset}`];
      if (context.approve && !(await context.approve({ effects, costly }))) return;
      await applyAddition(node, plan, context);
    }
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

/** Whether a server that lacks the new URL will be left without a majority that a sequence needs. */
async function stopsSequences({ before, survivors }: AdditionPlan): Promise<boolean> {
  const seats = Math.max(seatsOf(before), survivors.length + 1);
  if (survivors.length >= majorityOf({ ...before, seats })) return false;
  for await (const records of gather(survivors, before)) {
    if (
      records.some(
        ({ definition }) => hasStrategy(definition) && strategyOf(definition).needsMajority,
      )
    )
      return true;
  }
  return false;
}

const URL_FIRST =
  "Warning: ordered and gapless sequences will need the new node, and stop on any server that lacks its URL. " +
  "So go in this order: first add the URL to every server's --db-file and send SIGHUP, and then run `ticketd node add`.";

async function applyAddition(
  node: NodeSession,
  { before, survivors, offset }: AdditionPlan,
  context: CommandContext,
): Promise<void> {
  let membership = before;
  const takesLost = before.lost.includes(offset) || before.lost.includes(offset - before.step);
  await publish(before, survivors);
  // Read only now that every survivor refuses the lost node's reservations.
  const clockMs = takesLost ? await checkedClockMs(node, survivors, context) : 0;
  if (!memberAt(before, offset)) {
    const nodeId = context.runtime.uuid();
    await enroll(node, { nodeId, membership: before, trusted: context.trustStorage ?? false });
    membership = withJoiners(before, [{ offset, nodeId, clockMs }]);
  }
  await join({ membership, before, survivors, joiners: [node] });

  if (membership.step > before.step) {
    context.say(`Doubled the step from ${before.step} to ${membership.step}.`);
  }
  context.say(`Added ${node.address} at offset ${offset} of ${membership.step}.`);
  if (memberAt(membership, offset)?.replacesLost) sayWorkersClosed(context);
}
