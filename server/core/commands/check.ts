import { messageOf } from "../../../client/common/errors.js";
import { CLOCK_TOLERANCE_MS, describeSkew } from "../protocol/clock.js";
import { explain, explainUnwritable, READ_ONLY } from "../protocol/explanations.js";
import { isSameMembership, type Membership, memberWithId } from "../protocol/membership.js";
import type { Database } from "../protocol/session.js";
import { isInService } from "../protocol/standing.js";
import type { Runtime } from "../runtime.js";
import { checkSequences } from "./check-sequences.js";
import { describeProof, findForgetful } from "./compare.js";
import { type Entry, takeInventory } from "./inventory.js";
import { describeFenced } from "./preconditions.js";
import { describeUnreachable, NodeSession, reachedOf, withContacts } from "./sessions.js";

/** Half the tolerance, so that two clocks which both pass are still in line with each other. */
const MAX_SKEW_MS = CLOCK_TOLERANCE_MS / 2;

/** Longer than the functions wait for a lock, so that Postgres can name that cause itself. */
const WRITE_WITHIN_MS = 4000;

export interface Report {
  /** Each gives a cause and its cure. */
  readonly problems: string[];
  /** Worth knowing, but nothing is wrong. */
  readonly notes: string[];
}

/** Looks for whatever is off in a cluster. It takes no lock, and its one write changes nothing. */
export function checkCluster(databases: readonly Database[], runtime: Runtime): Promise<Report> {
  return withContacts(databases, async (contacts) => {
    const report: Report = { problems: [], notes: [] };
    const { membership, entries } = takeInventory(contacts);
    const fenced = entries.filter(({ standing }) => standing === "fenced");
    report.problems.push(
      ...describeFenced(reachedOf(fenced.map(({ contact }) => contact)), membership),
    );
    for (const entry of entries) if (!fenced.includes(entry)) checkStanding(entry, report);
    if (!membership) return report;

    for (const { offset } of membership.members) {
      if (entries.some((entry) => entry.offset === offset)) continue;
      report.problems.push(
        `no URL reaches the node at offset ${offset}. Add it to --db; if it is gone for good, run ` +
          `\`ticketd node recover ${offset}=URL\` or \`ticketd node remove ${offset} --force\``,
      );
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
    report.problems.push(...(await findForgetful(nodes, membership)).map(describeProof));
    report.problems.push(...(await checkSequences(nodes, membership)));
    const unwritable = await Promise.all(
      nodes.map((node) => checkWrites(node, membership, runtime)),
    );
    report.problems.push(...unwritable.flat());
    return report;
  });
}

/** Comes after the node's other statements, as one that does not answer holds up its connection. */
async function checkWrites(
  { address, state, session }: NodeSession,
  membership: Membership,
  runtime: Runtime,
): Promise<string[]> {
  let cancelTimer: (() => void) | undefined;
  const failure = state.readOnly
    ? READ_ONLY
    : await new Promise<string | undefined>((resolve) => {
        cancelTimer = runtime.after(WRITE_WITHIN_MS, () =>
          resolve(`no commit within ${WRITE_WITHIN_MS / 1000} s`),
        );
        session.tryWrite({ membership }).then(
          () => resolve(undefined),
          (error: unknown) => resolve(messageOf(error)),
        );
      });
  cancelTimer?.();
  return failure ? [`${address} ${explainUnwritable(failure)}`] : [];
}

function checkStanding({ contact, standing, offset }: Entry, report: Report): void {
  if (!(contact instanceof NodeSession)) {
    report.problems.push(`${describeUnreachable(contact)}. Start it, or correct the URL`);
  } else if (standing === "duplicate") {
    report.problems.push(`${contact.address} is listed twice. Take one of its URLs off the list`);
  } else if (standing !== "active" && standing !== "unreachable") {
    const { enrollment } = contact.state;
    const stopped =
      standing === "removed" &&
      enrollment &&
      (enrollment.phase === "leaving" || !memberWithId(enrollment.membership, enrollment.nodeId));
    report[stopped ? "notes" : "problems"].push(`${contact.address} ${explain(standing, offset)}`);
  }
}

function* checkNode(
  { address, state }: NodeSession,
  { membership, nodes, skewMs }: { membership: Membership; nodes: NodeSession[]; skewMs: number },
): Generator<string> {
  const held = state.enrollment?.membership ?? membership;
  if (held.version < membership.version) {
    yield (
      `${address} has membership version ${held.version}, behind the others' ` +
      `${membership.version}. Run the node command that was cut short again`
    );
  } else if (!isSameMembership(held, membership)) {
    yield (
      `${address} has a different membership from the others. If no node command is running, ` +
      "stop one side and run `ticketd node recover` for it"
    );
  }
  if (nodes.some((node) => node.state.schemaVersion > state.schemaVersion)) {
    yield (
      `${address} has schema version ${state.schemaVersion}, behind another node. ` +
      "Run `ticketd migrate` of the newest release"
    );
  }
  if (!state.fullPageWrites && !state.enrollment?.trusted) {
    yield `${address} has full_page_writes=off, so a power cut could corrupt its marks. Set it to on`;
  }
  if (Math.abs(skewMs) > MAX_SKEW_MS) {
    yield (
      `the clock of ${address} is ${describeSkew(skewMs)} this machine's; Snowflake stops at ` +
      `${CLOCK_TOLERANCE_MS / 1000} s of skew. Run NTP on every server and node`
    );
  }
}
