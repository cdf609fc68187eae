import { CLOCK_TOLERANCE_MS, describeSkew } from "../protocol/clock.js";
import { isSameMembership, type Membership, memberWithId } from "../protocol/membership.js";
import type { Database } from "../protocol/node.js";
import { explain, isInService } from "../protocol/standing.js";
import type { Runtime } from "../runtime.js";
import { checkSequences } from "./check-sequences.js";
import { type Entry, takeInventory } from "./inventory.js";
import { describeUnreachable, NodeSession, withContacts } from "./sessions.js";

/** Half the tolerance, so that two clocks which both pass are still in line with each other. */
const MAX_SKEW_MS = CLOCK_TOLERANCE_MS / 2;

export interface Report {
  /** Each gives a cause and its cure. */
  readonly problems: string[];
  /** Worth knowing, but nothing is wrong. */
  readonly notes: string[];
}

/** Looks for whatever is off in a cluster. It takes no lock and writes nothing. */
export function checkCluster(databases: readonly Database[], runtime: Runtime): Promise<Report> {
  return withContacts(databases, async (contacts) => {
    const report: Report = { problems: [], notes: [] };
    const { membership, entries } = takeInventory(contacts);
    for (const entry of entries) checkStanding(entry, report);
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
    report.problems.push(...(await checkSequences(nodes, membership)));
    return report;
  });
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
  if (!state.fullPageWrites) {
    yield `${address} has full_page_writes=off, so a power cut could corrupt its marks. Set it to on`;
  }
  if (Math.abs(skewMs) > MAX_SKEW_MS) {
    yield (
      `the clock of ${address} is ${describeSkew(skewMs)} this machine's; Snowflake stops at ` +
      `${CLOCK_TOLERANCE_MS / 1000} s of skew. Run NTP on every server and node`
    );
  }
}
