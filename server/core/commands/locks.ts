import type { Database } from "../protocol/session.js";
import { sleep } from "../runtime.js";
import { knowsCopy } from "../standing/copies.js";
import type { CommandContext } from "./context.js";
import { refusal } from "./preconditions.js";
import { type Contact, type NodeSession, reachedOf, withContacts } from "./sessions.js";

const LOCK_WAIT_MS = 30_000;
const LOCK_POLL_MS = 100;

/**
 * As `withContacts`, holding the command lock on each, and refusing two copies of a cluster. A new
 * database has no offset yet, so the order that keeps two commands from deadlocking is the instances'.
 */
export function withLockedContacts<T>(
  databases: readonly Database[],
  { runtime, say }: CommandContext,
  work: (contacts: Contact[]) => Promise<T>,
): Promise<T> {
  return withContacts(databases, async (contacts) => {
    const nodes = reachedOf(contacts).sort((a, b) =>
      a.state.instance < b.state.instance ? -1 : 1,
    );
    for (const node of nodes) {
      for (let polls = 0; !(await node.run((session) => session.tryLock())); polls++) {
        if (polls === 10)
          say(`Waiting for another ticketd command to finish on ${await whereHeld(node)}.`);
        if (polls * LOCK_POLL_MS >= LOCK_WAIT_MS) {
          throw new Error(
            `another ticketd command holds the lock on ${await whereHeld(node)}. ` +
              "Let it finish or end it, then run this one again",
          );
        }
        await sleep(runtime, LOCK_POLL_MS);
      }
    }
    for (const node of nodes) await node.reread();
    const copy = nodes.find(({ state }) => nodes.some((peer) => knowsCopy(peer.state, state)));
    if (copy) throw refusal(copy, "copied");
    return work(contacts);
  });
}

async function whereHeld(node: NodeSession): Promise<string> {
  const holder = await node.run((session) => session.lockHolder());
  return holder ? `${node.address} (${holder})` : node.address;
}
