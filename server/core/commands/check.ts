import { messageOf } from "../../../client/common/errors.js";
import { CLOCK_TOLERANCE_MS } from "../protocol/clock.js";
import { type NodeProblem, READ_ONLY, withOutage } from "../protocol/node-problem.js";
import {
  isSameMembership,
  lineageOf,
  type Membership,
  memberWithId,
  offsetFor,
} from "../protocol/membership.js";
import type { Problem } from "../protocol/problem.js";
import type { Database } from "../protocol/session.js";
import { isInService } from "../protocol/standing.js";
import type { Runtime } from "../runtime.js";
import { isBelieved } from "../standing/rewinds.js";
import { judgeSequences } from "./check-sequences.js";
import { findForgetful, forgetfulProblem } from "./compare.js";
import { type Entry, takeInventory } from "./inventory.js";
import { fencedAmong, standingProblem } from "./preconditions.js";
import { NodeSession, reachedOf, statesOf, withContacts } from "./sessions.js";

/** Half the tolerance, so that two clocks which both pass are still in line with each other. */
const MAX_SKEW_MS = CLOCK_TOLERANCE_MS / 2;

/** Longer than the functions wait for a lock, so that Postgres can name that cause itself. */
const WRITE_WITHIN_MS = 4000;
const NO_COMMIT = `no commit within ${WRITE_WITHIN_MS / 1000} s`;

export interface Report<Found = Problem> {
  readonly problems: Found[];
  /** Worth knowing, but nothing is wrong. */
  readonly notes: Found[];
}

/** Looks for whatever is off in a cluster. It takes no lock, and its one write changes nothing. */
export function checkCluster(databases: readonly Database[], runtime: Runtime): Promise<Report> {
  return withContacts(databases, async (contacts) => {
    const report: Report<NodeProblem> = { problems: [], notes: [] };
    const { membership, entries } = takeInventory(contacts);
    const fenced = entries.filter(({ standing }) => standing === "fenced");
    report.problems.push(
      ...fencedAmong(reachedOf(fenced.map(({ contact }) => contact)), membership),
    );
    for (const entry of entries) if (!fenced.includes(entry)) checkStanding(entry, report);
    if (!membership) return { ...report, problems: withOutage(report.problems, [], []) };

    for (const { offset } of membership.members) {
      if (entries.some((entry) => entry.offset === offset)) continue;
      report.problems.push({ code: "no-url", address: "", offset });
    }
    const nodes = entries.flatMap(({ contact, standing }) => {
      const inService =
        standing !== "unreachable" && standing !== "duplicate" && isInService(standing);
      return inService && contact instanceof NodeSession ? [contact] : [];
    });
    for (const node of nodes) {
      const beforeMs = runtime.wallMs();
      await node.reread();
      const skewMs = node.state.clockMs - (beforeMs + runtime.wallMs()) / 2;
      report.problems.push(...checkNode(node, { membership, nodes, skewMs }));
    }
    const proofs = await findForgetful(nodes, membership);
    report.problems.push(...proofs.map(forgetfulProblem));
    if (
      nodes.length > 0 &&
      nodes.every(({ state }) => (state.life?.namesAllowedIn ?? 0) < lineageOf(membership))
    )
      report.notes.push({ code: "names-held", address: "" });
    for (const node of nodes) {
      const old = await node.run((session) => session.oldTransaction());
      if (old)
        report.problems.push({ ...about(node, membership), ...old, code: "old-transaction" });
    }
    const failures = await Promise.all(nodes.map((node) => tryWrite(node, membership, runtime)));
    for (const [at, node] of nodes.entries()) {
      const why = failures[at];
      if (why) report.problems.push({ ...about(node, membership), code: "unwritable", why });
    }
    // With a peer that can write, or with none to wait for, the first server confirms a node.
    const writable = statesOf(nodes.filter((_, at) => !failures[at]));
    const stuck = nodes.filter(
      ({ state }) => membership.members.length > 1 && !isBelieved(state, writable),
    );
    for (const node of stuck)
      report.problems.push({ ...about(node, membership), code: "unconfirmed" });
    // A write that has not ended holds up its connection, so that node is read no further.
    const readable = nodes.filter((_, at) => failures[at] !== NO_COMMIT);
    const unable = readable.filter((node) => failures[nodes.indexOf(node)] ?? stuck.includes(node));
    const offsets = nodes.map(({ nodeId }) => offsetFor(membership, nodeId));
    const ofSequences = await judgeSequences(readable, membership, unable);
    return {
      problems: [...withOutage(report.problems, membership.members, offsets), ...ofSequences],
      notes: report.notes,
    };
  });
}

function about({ address, nodeId }: NodeSession, membership: Membership) {
  return { address, offset: offsetFor(membership, nodeId) };
}

/** Why the node cannot write, if it cannot. */
async function tryWrite(
  { state, session }: NodeSession,
  membership: Membership,
  runtime: Runtime,
): Promise<string | undefined> {
  let cancelTimer: (() => void) | undefined;
  const failure = state.readOnly
    ? READ_ONLY
    : await new Promise<string | undefined>((resolve) => {
        cancelTimer = runtime.after(WRITE_WITHIN_MS, () => resolve(NO_COMMIT));
        session.tryWrite({ membership }).then(
          () => resolve(undefined),
          (error: unknown) => resolve(messageOf(error)),
        );
      });
  cancelTimer?.();
  return failure;
}

function checkStanding({ contact, standing, offset }: Entry, report: Report<NodeProblem>): void {
  if (!(contact instanceof NodeSession)) {
    report.problems.push({ code: "down", address: contact.address, offset, why: contact.failure });
  } else if (standing === "duplicate") {
    report.problems.push({ code: standing, address: contact.address, offset });
  } else if (standing !== "active" && standing !== "unreachable") {
    const { enrollment } = contact.state;
    const stopped =
      standing === "removed" &&
      enrollment &&
      (enrollment.phase === "leaving" || !memberWithId(enrollment.membership, enrollment.nodeId));
    report[stopped ? "notes" : "problems"].push(standingProblem(contact, standing, offset));
  }
}

function* checkNode(
  { address, state }: NodeSession,
  { membership, nodes, skewMs }: { membership: Membership; nodes: NodeSession[]; skewMs: number },
): Generator<NodeProblem> {
  const node = { address, offset: offsetFor(membership, state.enrollment?.nodeId) };
  const held = state.enrollment?.membership ?? membership;
  if (held.version < membership.version)
    yield { ...node, code: "old-membership", version: held.version };
  else if (!isSameMembership(held, membership)) yield { ...node, code: "other-membership" };
  if (nodes.some((other) => other.state.schemaVersion > state.schemaVersion))
    yield { ...node, code: "schema-behind", version: state.schemaVersion };
  if (!state.fullPageWrites && !state.enrollment?.trusted) yield { ...node, code: "torn-pages" };
  if (Math.abs(skewMs) > MAX_SKEW_MS) yield { ...node, code: "node-clock", skewMs };
}
