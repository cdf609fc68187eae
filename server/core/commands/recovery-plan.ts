import { MAX_STEP, type Membership, memberWithId, newestOf } from "../protocol/membership.js";
import { combineAll, currentOf } from "../protocol/records.js";
import { strategyOf } from "../strategies/table.js";
import type { CommandContext } from "./context.js";
import { type ForcedChange, planForcedChange } from "./forced-change.js";
import { checkedClockMs } from "./join.js";
import type { NodeSession } from "./sessions.js";
import { checkOffsets, NO_BACKUP, Survey } from "./survey.js";
import { readNamed } from "./transfer.js";

export interface Recovery {
  /** By sequence, a value that no ID given out so far is above. */
  readonly past: ReadonlyMap<string, bigint>;
  /** Without it, a recovery that names no database but its targets takes a new cluster id. */
  readonly keepClusterId?: boolean;
  /** A watcher asks for it, and not a person. */
  readonly watched?: boolean;
}

export interface RecoveryPlan extends ForcedChange, Recovery {
  readonly joiners: readonly { offset: number; node: NodeSession; nodeId: string }[];
  /** Every other database of the cluster that answers and does not stay, fenced or not. */
  readonly former: readonly NodeSession[];
  /** All of these databases that hold sequences before the plan is applied. */
  readonly sources: readonly NodeSession[];
}

/** Writes nothing. With no survivor, the recovery has only backups to go by. */
export async function planRecovery(
  targets: ReadonlyMap<number, NodeSession>,
  recovery: Recovery,
  survey: Survey,
  context: CommandContext,
): Promise<RecoveryPlan> {
  const { runtime } = context;
  const { keepClusterId, watched = false } = recovery;
  const [offsets, nodes] = [[...targets.keys()], [...targets.values()]];
  const before = (keepClusterId ? survey : withoutReplaced(survey)).membershipToRecover();
  checkTargets(targets, before, survey);
  for (const node of nodes) await node.checkDurable(context.trustStorage);
  let change = planForcedChange(offsets, before, survey);
  const { survivors } = change;
  if (survivors.length > 0) checkOffsets(offsets, before);
  else change = planFromBackups(offsets, before, survey, runtime.wallMs());
  const renamed = survivors.length === 0 &&
    !keepClusterId && { clusterId: runtime.uuid(), replaces: before.clusterId };
  for (const node of nodes) await checkedClockMs(node, survivors, context);

  const joiners = [...targets].map(([offset, node]) => ({ offset, node, nodeId: runtime.uuid() }));
  const recovering = joiners.map(({ offset, node, nodeId }) => ({
    offset,
    nodeIds: node.nodeId ? [node.nodeId, nodeId] : [nodeId],
    watched,
  }));
  const forced = { ...change.forced, ...renamed, recovering };
  const former = survey.nodes.filter(
    (node) => node.nodeId && !nodes.includes(node) && !survivors.includes(node),
  );
  const sources = [...survivors, ...former, ...nodes].filter(
    ({ state }) => state.schemaVersion > 0,
  );
  const plan = { ...recovery, ...change, forced, joiners, former, sources };
  if (recovery.past.size > 0) await checkPastValues(plan, context);
  return plan;
}

/** A recovery that was cut short may have left its new cluster id on only some of its targets. */
function withoutReplaced({ nodes, silent }: Survey): Survey {
  const joining = nodes.filter(({ phase }) => phase === "joining");
  const begun = newestOf(joining.flatMap(({ held }) => held ?? []));
  const replaced = joining.filter(({ held }) => held?.clusterId === begun?.replaces);
  return new Survey([...nodes.filter((node) => !replaced.includes(node)), ...silent]);
}

function planFromBackups(
  offsets: number[],
  before: Membership,
  survey: Survey,
  nowMs: number,
): ForcedChange {
  survey.checkAllAnswered();
  if (!survey.states.some(({ enrollment }) => enrollment && !enrollment.incomplete)) {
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
  const change = planForcedChange(offsets, before, survey, nowMs);
  return { ...change, forced: { ...change.forced, lineage: change.forced.version } };
}

function checkTargets(
  targets: ReadonlyMap<number, NodeSession>,
  membership: Membership,
  survey: Survey,
): void {
  const nodes = [...targets.values()];
  for (const [index, node] of nodes.entries()) {
    if (nodes.indexOf(node) !== index) {
      throw new Error(`${node.address} is given for two offsets. Each needs a database of its own`);
    }
    const member = memberWithId(membership, node.nodeId);
    const staysAs = member && !targets.has(member.offset) && survey.holderOf(member) === node;
    if (staysAs && node.phase !== "joining") {
      const kind = node.fenced ? "fenced" : "working";
      throw new Error(
        `${node.address} is the ${kind} node at offset ${member.offset}. Check the offset`,
      );
    }
  }
}

async function checkPastValues(
  { past, survivors, sources }: RecoveryPlan,
  { runtime }: CommandContext,
): Promise<void> {
  const known = combineAll(await readNamed(sources, [...past.keys()]));
  const nowMs = runtime.wallMs();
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
