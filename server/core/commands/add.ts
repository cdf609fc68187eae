import assert from "node:assert/strict";
import {
  majorityOf,
  MAX_STEP,
  memberAt,
  type Membership,
  memberWithId,
  seatsOf,
  vacantOffsets,
  withJoiners,
} from "../protocol/membership.js";
import type { SequenceRecord } from "../protocol/records.js";
import type { Database } from "../protocol/session.js";
import { hasStrategy, strategyOf } from "../strategies/table.js";
import type { CommandContext } from "./context.js";
import { checkedClockMs, enroll, join, NEW_URL_ADVICE, WORKERS_CLOSED } from "./join.js";
import { mustReach, type NodeSession } from "./sessions.js";
import { withLocks } from "./survey.js";
import { pagesOf, publish } from "./transfer.js";

const URL_FIRST =
  "Warning: ordered and gapless sequences will need the new node, and stop on any server that lacks its URL. " +
  "So go in this order: first add the URL to every server's --db-file and send SIGHUP, and then run `ticketd node add`.";

/** Gives an empty database the lowest vacant offset, doubling the step if there is none. */
export function addNode(
  added: Database,
  databases: readonly Database[],
  context: CommandContext,
): Promise<void> {
  const { say, trustStorage: trusted = false } = context;
  return withLocks([...databases, added], context, async (survey) => {
    const contact = survey.contacts.at(-1);
    assert(contact);
    const node = mustReach(contact);
    await node.checkDurable(trusted);
    const before = survey.newestMembership();
    // An earlier run may have listed it, and may have finished.
    const listed = memberWithId(before, node.nodeId);
    const offset = listed?.offset ?? vacantOffsets(before)[0] ?? before.step + 1;
    if (isAdded(node, before)) {
      say(`${node.address} has been added already, at offset ${offset}.`);
      say(NEW_URL_ADVICE);
      return;
    }
    const others = before.members.filter((member) => member !== listed);
    const survivors = survey.inService(before, others);
    if (offset > before.step && before.step * 2 > MAX_STEP)
      throw new Error(`no offset is vacant, and the step cannot grow past ${MAX_STEP}`);
    const costly = await stopsSequences(before, survivors);
    if (costly) say(URL_FIRST);
    const effects = [`make ${node.address} the node at offset ${offset}`];
    if (context.approve && !(await context.approve({ effects, costly }))) return;

    await publish(before, survivors);
    // The clock is read only now that every survivor refuses the lost node's reservations.
    const takesLost = before.lost.includes(offset) || before.lost.includes(offset - before.step);
    const clockMs = takesLost ? await checkedClockMs(node, survivors, context) : 0;
    let membership = before;
    if (!listed) {
      const nodeId = context.runtime.uuid();
      await enroll(node, { nodeId, membership: before, trusted });
      membership = withJoiners(before, [{ offset, nodeId, clockMs }]);
    }
    await join({ membership, before, survivors, joiners: [node] });

    const { step } = membership;
    if (step > before.step) say(`Doubled the step from ${before.step} to ${step}.`);
    say(`Added ${node.address} at offset ${offset} of ${step}.`);
    if (memberAt(membership, offset)?.replacesLost) say(WORKERS_CLOSED);
    say(NEW_URL_ADVICE);
  });
}

/** Whether this database became a member in the last change. Throws for any other former node. */
function isAdded(node: NodeSession, before: Membership): boolean {
  if (!node.held || (node.phase === "joining" && !node.fenced)) return false;
  const member = memberWithId(before, node.nodeId);
  if (before.version > 1 && member?.joinedVersion === before.version && !node.fenced) return true;
  throw new Error(
    `${node.address} ${member ? `is the node at offset ${member.offset}` : "has been a node before"}. ` +
      "Add an empty database, or use `ticketd node recover OFFSET=URL` for a restored one",
  );
}

/** Whether a server that lacks the new URL will be left without a majority that a sequence needs. */
async function stopsSequences(before: Membership, survivors: NodeSession[]): Promise<boolean> {
  const seats = Math.max(seatsOf(before), survivors.length + 1);
  if (survivors.length >= majorityOf({ ...before, seats })) return false;
  const needsMajority = ({ definition }: SequenceRecord) =>
    hasStrategy(definition) && strategyOf(definition).needsMajority;
  for await (const { known } of pagesOf(survivors)) if (known.some(needsMajority)) return true;
  return false;
}
