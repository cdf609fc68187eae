import {
  MAX_STEP,
  type Membership,
  memberWithId,
  newestOf,
  offsetFor,
} from "../protocol/membership.js";
import { combineAll, currentOf, type SequenceRecord } from "../protocol/records.js";
import type { Database } from "../protocol/session.js";
import { membershipToRecover } from "../standing/memberships.js";
import { strategyOf } from "../strategies/table.js";
import type { CommandContext } from "./context.js";
import { type ForcedChange, planForcedChange } from "./forced-change.js";
import { checkedClockMs } from "./join.js";
import {
  checkAllAnswered,
  checkDurable,
  checkOffsets,
  checkOneCluster,
  sessionOf,
} from "./preconditions.js";
import {
  type Contact,
  describeUnreachable,
  type NodeSession,
  reachedOf,
  statesOf,
} from "./sessions.js";

export interface Recovery {
  /** The restored or empty database for each offset. Without one, it is the listed one that held it. */
  readonly targets: ReadonlyMap<number, Database | undefined>;
  /** By sequence, a value that no ID given out so far is above. */
  readonly past: ReadonlyMap<string, bigint>;
  /** Without it, a recovery that names no database but its targets takes a new cluster id. */
  readonly keepClusterId?: boolean;
}

export interface RecoveryPlan extends ForcedChange {
  readonly joiners: readonly {
    offset: number;
    node: NodeSession;
    nodeId: string;
    trusted: boolean;
  }[];
  /** Every other database of the cluster that answers and does not stay, fenced or not. */
  readonly former: readonly NodeSession[];
  readonly past: Recovery["past"];
}

/** Writes nothing. With no survivor, the recovery has only backups to go by. */
export async function planRecovery(
  targets: ReadonlyMap<number, NodeSession>,
  { past, keepClusterId }: Omit<Recovery, "targets">,
  contacts: readonly Contact[],
  context: CommandContext,
): Promise<RecoveryPlan> {
  const { runtime, trustStorage: trusted = false } = context;
  const [offsets, nodes] = [[...targets.keys()], [...targets.values()]];
  const before = keepClusterId ? membershipToStartFrom(contacts) : membershipOfBackups(contacts);
  checkTargets(targets, before, contacts);
  for (const node of nodes) await checkDurable(node, trusted);
  const besideSurvivors = planForcedChange(offsets, before, contacts);
  const { survivors } = besideSurvivors;
  if (survivors.length > 0) checkOffsets(offsets, before);
  const change =
    survivors.length > 0
      ? besideSurvivors
      : planFromBackups(offsets, before, contacts, runtime.wallMs());
  const renamed = survivors.length === 0 &&
    !keepClusterId && { clusterId: runtime.uuid(), replaces: before.clusterId };
  for (const node of nodes) await checkedClockMs(node, survivors, context);

  const joiners = [...targets].map(([offset, node]) => ({
    offset,
    node,
    nodeId: runtime.uuid(),
    trusted,
  }));
  const recovering = joiners.map(({ offset, node, nodeId }) => ({
    offset,
    nodeIds: node.nodeId ? [node.nodeId, nodeId] : [nodeId],
    watched: false,
  }));
  const former = reachedOf(contacts).filter(
    (node) => node.nodeId && !nodes.includes(node) && !survivors.includes(node),
  );
  const plan = {
    ...change,
    forced: { ...change.forced, ...renamed, recovering },
    joiners,
    former,
    past,
  };
  if (past.size > 0) checkPastValues(plan, await readNamed(plan), runtime.wallMs());
  return plan;
}

/** The databases of a plan that hold sequences before it is applied. */
export function sourcesOf({ survivors, former, joiners }: RecoveryPlan): NodeSession[] {
  const all = [...survivors, ...former, ...joiners.map(({ node }) => node)];
  return all.filter(({ state }) => state.schemaVersion > 0);
}

async function readNamed(plan: RecoveryPlan): Promise<Map<string, SequenceRecord>> {
  const query = { names: [...plan.past.keys()] };
  const reading = sourcesOf(plan).map((node) =>
    node.run((session) => session.readSequences(query)),
  );
  return combineAll((await Promise.all(reading)).flat());
}

/** A recovery that was cut short may have left its new cluster id on only some of its targets. */
function membershipOfBackups(contacts: readonly Contact[]): Membership {
  const nodes = reachedOf(contacts);
  const begun = newestOf(
    nodes.flatMap(({ state: { enrollment } }) =>
      enrollment?.phase === "joining" ? enrollment.membership : [],
    ),
  );
  const replaced = nodes.filter(
    ({ state, phase }) =>
      phase === "joining" && state.enrollment?.membership.clusterId === begun?.replaces,
  );
  return membershipToStartFrom(
    contacts.filter((contact) => !replaced.some((node) => node === contact)),
  );
}

export function membershipToStartFrom(contacts: readonly Contact[]): Membership {
  checkOneCluster(reachedOf(contacts));
  const membership = membershipToRecover(statesOf(contacts));
  if (membership) return membership;
  // A database that is only down must not be taken for one that is lost.
  const silent = describeSilent(contacts);
  throw new Error(
    silent
      ? `no database that answers knows the cluster: ${silent}. Check the URLs, and that Postgres is running`
      : `none of these databases knows the cluster. ${NO_BACKUP}`,
  );
}

/** Why each database that does not answer does not. Empty if all do. */
export function describeSilent(contacts: readonly Contact[]): string {
  return contacts
    .filter((contact) => "failure" in contact)
    .map(describeUnreachable)
    .join("; ");
}

const NO_BACKUP =
  "Name the surviving nodes with --db, or restore a backup into one. With neither, run " +
  "`ticketd init` on empty databases and create each sequence anew, above the highest ID in use";

function planFromBackups(
  offsets: number[],
  before: Membership,
  contacts: readonly Contact[],
  nowMs: number,
): ForcedChange {
  checkAllAnswered(contacts);
  if (!statesOf(contacts).some(({ enrollment }) => enrollment && !enrollment.incomplete)) {
    throw new Error(
      `these databases never finished joining, so they may lack sequences. ${NO_BACKUP}`,
    );
  }
  // The step may have doubled since the backup.
  const stepFor = (offset: number) => before.step * 2 ** Math.ceil(Math.log2(offset / before.step));
  checkOffsets(
    offsets.filter((offset) => stepFor(offset) > MAX_STEP),
    before,
  );
  // Nor can it tell how high the version has been since, and running servers remember that.
  const change = planForcedChange(offsets, before, contacts, nowMs);
  return { ...change, forced: { ...change.forced, lineage: change.forced.version } };
}

function checkTargets(
  targets: ReadonlyMap<number, NodeSession>,
  membership: Membership,
  contacts: readonly Contact[],
): void {
  const nodes = [...targets.values()];
  for (const [index, node] of nodes.entries()) {
    if (nodes.indexOf(node) !== index) {
      throw new Error(`${node.address} is given for two offsets. Each needs a database of its own`);
    }
    const member = memberWithId(membership, node.nodeId);
    const staysAs = member && !targets.has(member.offset) && sessionOf(member, contacts) === node;
    if (staysAs && node.phase !== "joining") {
      const kind = node.fenced ? "fenced" : "working";
      throw new Error(
        `${node.address} is the ${kind} node at offset ${member.offset}. Check the offset`,
      );
    }
  }
}

function checkPastValues(
  { past, survivors }: RecoveryPlan,
  known: Map<string, SequenceRecord>,
  nowMs: number,
): void {
  for (const [name, value] of past) {
    const record = known.get(name);
    const definition = record && currentOf(record);
    if (definition?.max === undefined) {
      throw new Error(
        `--past ${name}: these databases know no auto-increment or ordered sequence of that name. If ` +
          "it is newer than the backup, leave it out, and create it again with --past afterwards",
      );
    }
    if (value < definition.max) strategyOf(definition).checkAdvance?.(definition, value, nowMs);
    // A backup may be older than an update of the maximum.
    if (value > definition.max && survivors.length > 0) {
      throw new Error(`--past ${name}: ${value} is above its maximum, ${definition.max}`);
    }
  }
}

/** The listed database that holds an offset, or that a recovery which was cut short was for. */
export function databaseInPlace(offset: number, contacts: readonly Contact[]): NodeSession {
  const membership = membershipToStartFrom(contacts);
  const [node, another] = reachedOf(contacts).filter(
    ({ nodeId }) => offsetFor(membership, nodeId) === offset,
  );
  if (node && !another) return node;
  const silent = !node && describeSilent(contacts);
  if (silent) {
    throw new Error(
      `no database that answers held offset ${offset}: ${silent}. Start it, or name another as ${offset}=URL`,
    );
  }
  throw new Error(
    `${another ? "several" : "none"} of the listed databases held offset ${offset}. Name the one to use, as ${offset}=URL`,
  );
}
