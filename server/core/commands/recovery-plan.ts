import {
  MAX_STEP,
  type Membership,
  memberWithId,
  newestOf,
  withOffsetsLost,
} from "../protocol/membership.js";
import type { Database } from "../protocol/node.js";
import { isInService, standingOf } from "../protocol/standing.js";
import {
  checkOffsets,
  checkOneCluster,
  checkWritable,
  planForcedRemoval,
} from "./preconditions.js";
import {
  type Contact,
  describeUnreachable,
  mustReach,
  type NodeSession,
  reachedOf,
} from "./sessions.js";
import { gather } from "./transfer.js";

export interface Recovery {
  /** The restored or empty database for each offset. */
  readonly targets: ReadonlyMap<number, Database>;
  /** By sequence, a value that no ID given out so far is above. */
  readonly past: ReadonlyMap<string, bigint>;
}

export interface RecoveryPlan {
  readonly before: Membership;
  /** Without the nodes that are to be replaced. */
  readonly forced: Membership;
  /** The members that stay. With none, the recovery has only backups to go by. */
  readonly survivors: readonly NodeSession[];
  readonly joiners: readonly { offset: number; node: NodeSession }[];
  /** The other databases that were named. */
  readonly others: readonly Contact[];
  readonly past: Recovery["past"];
}

/** Writes nothing. `contacts` has the targets first. */
export async function planRecovery(
  { targets, past }: Recovery,
  contacts: readonly Contact[],
  nowMs: number,
): Promise<RecoveryPlan> {
  const offsets = [...targets.keys()];
  const nodes = contacts.slice(0, offsets.length).map(mustReach);
  const others = contacts.filter((contact) => !nodes.includes(contact as NodeSession));
  const before = baseMembership(nodes, others);
  checkTargets(nodes, offsets, before);
  const { lost, survivors } = planForcedRemoval(offsets, before, others);
  const joiners = nodes.map((node, index) => ({ offset: offsets[index] ?? 0, node }));
  const draft = { before, forced: withOffsetsLost(before, lost), survivors, joiners, others, past };
  const plan = survivors.length > 0 ? besideSurvivors(draft) : fromBackups(draft, nowMs);
  await checkPastValues(past, [...survivors, ...nodes]);
  return plan;
}

function besideSurvivors(plan: RecoveryPlan): RecoveryPlan {
  checkOffsets(
    plan.joiners.map(({ offset }) => offset),
    plan.before,
  );
  return plan;
}

function fromBackups(plan: RecoveryPlan, nowMs: number): RecoveryPlan {
  const { before, forced, joiners, others } = plan;
  checkAllAnswered(others);
  // The step may have doubled since the backup.
  const offsets = joiners.map(({ offset }) => offset);
  checkOffsets(
    offsets.filter((offset) => stepFor(offset, before.step) > MAX_STEP),
    before,
  );
  // A backup cannot tell how high the version has been since, and running servers remember it.
  return { ...plan, forced: { ...forced, version: Math.max(forced.version, nowMs) } };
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

async function checkPastValues(
  past: Recovery["past"],
  nodes: readonly NodeSession[],
): Promise<void> {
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
