import {
  MAX_STEP,
  type Membership,
  memberWithId,
  newestOf,
  withJoiners,
  withOffsetsLost,
} from "../protocol/membership.js";
import type { Database } from "../protocol/node.js";
import { highestOf, larger, type SequenceRecord } from "../protocol/records.js";
import { isInService, standingOf } from "../protocol/standing.js";
import { strategyOf } from "../strategies/table.js";
import { enroll, join, NEW_URL_ADVICE, sayWorkersClosed } from "./join.js";
import { checkOneCluster, checkWritable } from "./preconditions.js";
import { dismiss, publish } from "./publish.js";
import { planForcedRemoval } from "./remove.js";
import {
  type CommandContext,
  type Contact,
  describeUnreachable,
  mustReach,
  type NodeSession,
  reachedOf,
  withLockedContacts,
} from "./sessions.js";
import { gather } from "./transfer.js";

export interface Recovery {
  /** The restored or empty database for each offset. */
  readonly targets: ReadonlyMap<number, Database>;
  /** By sequence, a value that no ID given out so far is above. */
  readonly past: ReadonlyMap<string, bigint>;
}

/**
 * Forces out whoever holds the offsets, and adds the given databases there under new ids. It always
 * starts from the beginning, since a node that looks sound may have been rewound; so running it
 * again is safe, and costs only another gap.
 */
export function recoverNodes(
  { targets, past }: Recovery,
  databases: readonly Database[],
  context: CommandContext,
): Promise<void> {
  const offsets = [...targets.keys()];
  return withLockedContacts([...targets.values(), ...databases], context, async (contacts) => {
    const joiners = contacts.slice(0, offsets.length).map(mustReach);
    const others = contacts.filter((contact) => !joiners.includes(contact as NodeSession));
    const before = baseMembership(joiners, others);
    checkTargets(joiners, offsets, before);
    const { lost, survivors } = planForcedRemoval(offsets, before, others);
    const alone = survivors.length === 0;
    if (alone) checkAllAnswered(others);
    const beyond = offsets.find((offset) => offset > before.step);
    if (beyond && (!alone || stepFor(beyond, before.step) > MAX_STEP)) {
      throw new Error(`there is no offset ${beyond}: the step is ${before.step}`);
    }
    await checkPast(past, [...survivors, ...joiners]);

    let forced = withOffsetsLost(before, lost);
    // A backup cannot tell how high the version has been since, and running servers remember it.
    if (alone) forced = { ...forced, version: Math.max(forced.version, context.runtime.wallMs()) };
    await publish(before, survivors);
    await publish(forced, survivors);
    const enrolled = [];
    for (const [index, node] of joiners.entries()) {
      const joiner = await enroll(node, alone ? before : forced, context.runtime.uuid());
      enrolled.push({ offset: offsets[index] ?? 0, ...joiner });
    }
    const membership = withJoiners(forced, enrolled);
    await dismiss(forced, others);
    const adjust = (known: SequenceRecord) => {
      const record = {
        ...known,
        floor: larger(known.floor, past.get(known.definition.name) ?? 0n),
      };
      return alone
        ? (strategyOf(record.definition).afterBackup?.(record, membership.step) ?? record)
        : record;
    };
    const records = await join({ membership, survivors, joiners, adjust });

    for (const [index, node] of joiners.entries()) {
      context.say(`Recovered offset ${offsets[index] ?? 0} on ${node.address}, as a new node.`);
    }
    if (alone) sayAssumptions(records, past, context);
    sayWorkersClosed(context);
    context.say(`Make sure that any old copy of a recovered node stays stopped. ${NEW_URL_ADVICE}`);
  });
}

function stepFor(offset: number, step: number): number {
  return step * 2 ** Math.ceil(Math.log2(offset / step));
}

/** The newest membership on any database at hand; a backup's counts if nothing is newer. */
function baseMembership(joiners: readonly NodeSession[], others: readonly Contact[]): Membership {
  const nodes = [...reachedOf(others), ...joiners];
  checkOneCluster(nodes);
  const newest = newestOf(nodes.flatMap((node) => node.state.enrollment?.membership ?? []));
  if (newest) return newest;
  throw new Error(
    "none of these databases knows the cluster. Name the surviving nodes with --db, or restore " +
      "a backup into one. With neither, run `ticketd init` and create each sequence anew, " +
      "above the highest ID in use",
  );
}

/** A backup does not list the nodes that were added after it, and one of those may be alive. */
function checkAllAnswered(others: readonly Contact[]): void {
  const silent = others.find((contact) => "failure" in contact);
  if (!silent) return;
  throw new Error(
    `${describeUnreachable(silent)}, and it may be the only surviving node. Bring it back; ` +
      "if it is gone for good, take it off the --db list",
  );
}

function checkTargets(
  joiners: readonly NodeSession[],
  offsets: number[],
  membership: Membership,
): void {
  for (const [index, node] of joiners.entries()) {
    checkWritable(node);
    if (joiners.indexOf(node) !== index) {
      throw new Error(`${node.address} is given for two offsets. Each needs a database of its own`);
    }
    const held = memberWithId(membership, node.nodeId)?.offset;
    if (held && !offsets.includes(held) && isInService(standingOf(node.state, membership))) {
      throw new Error(`${node.address} is the working node at offset ${held}. Check the offset`);
    }
  }
}

async function checkPast(past: Recovery["past"], nodes: readonly NodeSession[]): Promise<void> {
  if (past.size === 0) return;
  const records = await gather(nodes.filter((node) => node.state.schemaVersion > 0));
  for (const [name, value] of past) {
    const definition = records.get(name)?.definition;
    if (definition?.max === undefined) {
      throw new Error(
        `--past ${name}: these databases know no auto-increment sequence of that name. If it is ` +
          "newer than the backup, leave it out, and create it again with --start afterwards",
      );
    }
    if (value > definition.max) {
      throw new Error(`--past ${name}: ${value} is above its maximum, ${definition.max}`);
    }
  }
}

function sayAssumptions(
  records: readonly SequenceRecord[],
  past: Recovery["past"],
  { say }: CommandContext,
): void {
  say(
    "No node survived, so this assumed that no old node still runs, that no sequence was created " +
      "after the backup, and that no ID was given out above these values:",
  );
  for (const record of records) {
    const { name } = record.definition;
    if (!strategyOf(record.definition).afterBackup) continue;
    const basis = past.has(name) ? "both --past and " : "";
    say(`  ${name}: ${highestOf(record)} (one headroom above ${basis}the backup's ceiling)`);
  }
  say("If one was, run `ticketd sequence advance NAME --past N` before callers return.");
}
