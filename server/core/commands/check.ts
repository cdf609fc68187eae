import { messageOf } from "../../../client/common/errors.js";
import { CLOCK_TOLERANCE_MS } from "../protocol/clock.js";
import {
  isSameMembership,
  lineageOf,
  type Membership,
  memberWithId,
} from "../protocol/membership.js";
import { type NodeProblem, READ_ONLY, withOutage } from "../protocol/node-problem.js";
import type { Problem } from "../protocol/problem.js";
import type { Database } from "../protocol/session.js";
import type { Runtime } from "../runtime.js";
import { judgeSequences } from "./check-sequences.js";
import { findForgetful, forgetfulProblem } from "./compare.js";
import { takeInventory } from "./inventory.js";
import { type NodeSession, withContacts } from "./sessions.js";
import { doubtedAmong, fencedAmong } from "./survey.js";

/** Half the tolerance, so that two clocks which both pass are still in line with each other. */
const MAX_SKEW_MS = CLOCK_TOLERANCE_MS / 2;

/** Longer than the functions wait for a lock, so that Postgres can name that cause itself. */
const WRITE_WITHIN_MS = 4000;
const NO_COMMIT = `no commit within ${WRITE_WITHIN_MS / 1000} s`;

export interface Report {
  readonly problems: Problem[];
  /** Worth knowing, but nothing is wrong. */
  readonly notes: Problem[];
}

/** Looks for whatever is off in a cluster. It takes no lock, and its one write changes nothing. */
export function checkCluster(databases: readonly Database[], runtime: Runtime): Promise<Report> {
  return withContacts(databases, async (contacts) => {
    const { membership, entries } = takeInventory(contacts);
    const problems: NodeProblem[] = [];
    const notes: NodeProblem[] = [];
    const nodes: NodeSession[] = [];
    const fenced = entries.flatMap((one) => (one.standing === "fenced" ? one.contact : []));
    problems.push(...fencedAmong(fenced, membership));
    for (const { contact, standing, offset } of entries) {
      const { address } = contact;
      if (standing === "active" || standing === "leaving") nodes.push(contact);
      if (standing === "active" || standing === "fenced") continue;
      if (standing === "unreachable")
        problems.push({ code: "down", address, offset, why: contact.failure });
      else if (standing === "duplicate") problems.push({ code: standing, address, offset });
      else if (standing === "removed" && hasStopped(contact))
        notes.push(contact.problem(standing, offset));
      else problems.push(contact.problem(standing, offset));
    }
    if (!membership) return { problems: withOutage(problems, [], []), notes };

    for (const { offset } of membership.members) {
      if (!entries.some((entry) => entry.offset === offset))
        problems.push({ code: "no-url", address: "", offset });
    }
    const about = (node: NodeSession) => ({
      address: node.address,
      offset: node.offsetIn(membership),
    });
    for (const node of nodes) {
      const skewMs = await node.skewMs(runtime);
      const { state, held = membership } = node;
      const at = about(node);
      if (held.version < membership.version)
        problems.push({ ...at, code: "old-membership", version: held.version });
      else if (!isSameMembership(held, membership))
        problems.push({ ...at, code: "other-membership" });
      if (nodes.some((other) => other.state.schemaVersion > state.schemaVersion))
        problems.push({ ...at, code: "schema-behind", version: state.schemaVersion });
      if (!state.fullPageWrites && !node.trusted) problems.push({ ...at, code: "torn-pages" });
      if (Math.abs(skewMs) > MAX_SKEW_MS) problems.push({ ...at, code: "node-clock", skewMs });
    }
    problems.push(...(await findForgetful(nodes, membership)).map(forgetfulProblem));
    const allowedIn = nodes.map(({ state }) => state.life?.namesAllowedIn ?? 0);
    if (nodes.length > 0 && Math.max(...allowedIn) < lineageOf(membership))
      notes.push({ code: "names-held", address: "" });
    for (const node of nodes) {
      const old = await node.run((session) => session.oldTransaction());
      if (old) problems.push({ ...about(node), ...old, code: "old-transaction" });
    }
    const failures = await Promise.all(nodes.map((node) => tryWrite(node, membership, runtime)));
    for (const [at, node] of nodes.entries()) {
      const why = failures[at];
      if (why) problems.push({ ...about(node), code: "unwritable", why });
    }
    // With a peer that can write, or with none to wait for, the first server confirms a node.
    const writable = nodes.filter((_, at) => !failures[at]);
    const stuck = membership.members.length > 1 ? doubtedAmong(nodes, writable) : [];
    for (const node of stuck) problems.push({ ...about(node), code: "unconfirmed" });
    // A write that has not ended holds up its connection, so that node is read no further.
    const readable = nodes.filter((_, at) => failures[at] !== NO_COMMIT);
    const able = writable.filter((node) => !stuck.includes(node));
    const offsets = nodes.map((node) => node.offsetIn(membership));
    const ofSequences = await judgeSequences(readable, membership, able);
    return {
      problems: [...withOutage(problems, membership.members, offsets), ...ofSequences],
      notes,
    };
  });
}

/** Whether a former node knows that it is to give no IDs. */
function hasStopped({ phase, held, nodeId }: NodeSession): boolean {
  return phase === "leaving" || (held !== undefined && !memberWithId(held, nodeId));
}

/** Why the node cannot write, if it cannot. */
async function tryWrite(
  { state, session }: NodeSession,
  membership: Membership,
  runtime: Runtime,
): Promise<string | undefined> {
  if (state.readOnly) return READ_ONLY;
  return new Promise((resolve) => {
    const cancelTimer = runtime.after(WRITE_WITHIN_MS, () => resolve(NO_COMMIT));
    const failure = session.tryWrite({ membership }).then(() => undefined, messageOf);
    void failure.finally(cancelTimer).then(resolve);
  });
}
