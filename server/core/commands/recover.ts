import { withJoiners } from "../protocol/membership.js";
import { combine, currentOf, highestOf, type SequenceRecord } from "../protocol/records.js";
import type { Database } from "../protocol/session.js";
import { isClosed } from "../strategies/majority.js";
import { strategyOf } from "../strategies/table.js";
import type { CommandContext, Proposal } from "./context.js";
import {
  applyForcedChange,
  describeForcedChange,
  dismiss,
  ORDERED_CLOSED,
  shrink,
} from "./forced-change.js";
import { checkedClockMs, enroll, join, NEW_URL_ADVICE, WORKERS_CLOSED } from "./join.js";
import { planRecovery, type Recovery, type RecoveryPlan } from "./recovery-plan.js";
import { mustReach, type NodeSession } from "./sessions.js";
import { type Survey, withLocks } from "./survey.js";
import { seatedAmong } from "./transfer.js";

interface RecoveryRequest extends Recovery {
  /** The restored or empty database for each offset. Without one, it is the listed one that held it. */
  readonly targets: ReadonlyMap<number, Database | undefined>;
}

/**
 * Forces out whoever holds the offsets, and adds the given databases there under new ids. It always
 * starts from the beginning, since a node that looks sound may have been rewound; so running it
 * again is safe, and costs only another gap.
 */
export function recoverNodes(
  { targets, past, keepClusterId = false }: RecoveryRequest,
  databases: readonly Database[],
  context: CommandContext,
): Promise<void> {
  const { say } = context;
  const named = [...targets.values()].filter((database) => database !== undefined);
  return withLocks([...named, ...databases], context, async (survey) => {
    const nodes = new Map<number, NodeSession>();
    for (const [offset, database] of targets) {
      const contact = database && survey.contacts[named.indexOf(database)];
      nodes.set(offset, contact ? mustReach(contact) : databaseInPlace(offset, survey));
    }
    const recovery = { past, keepClusterId: keepClusterId || databases.length > 0 };
    const plan = await planRecovery(nodes, recovery, survey, context);
    if (context.approve && !(await context.approve(await describeRecovery(plan)))) return;
    const { before, forced, survivors, joiners } = plan;
    // A database that was at this offset under the same URL needs no change on the servers.
    const inPlace = joiners.every(({ offset, node }) => node.offsetIn(before) === offset);
    const losingTrust = joiners.filter(({ node }) => node.trusted && !context.trustStorage);
    const outcome = { closedAny: false, assumed: new Array<string>() };
    await applyRecovery(plan, context, (record) => {
      const strategy = strategyOf(record.definition);
      if (strategy.needsMajority && isClosed(record, forced)) outcome.closedAny = true;
      if (survivors.length === 0 && strategy.afterBackup)
        outcome.assumed.push(describeBound(record, plan));
    });

    for (const { offset, node } of joiners)
      say(`Recovered offset ${offset} on ${node.address}, as a new node.`);
    if (survivors.length === 0) sayAssumptions(outcome.assumed, plan, context);
    if (outcome.closedAny) say(ORDERED_CLOSED);
    say(WORKERS_CLOSED);
    for (const { offset, node } of losingTrust) {
      say(
        `${node.address} is no longer trusted. If its storage keeps every commit, run \`ticketd node trust ${offset}\`.`,
      );
    }
    const next = "Next: run `ticketd check`. Servers that list the same URL need no change.";
    say(
      `Make sure that any old copy of a recovered node stays stopped. ${inPlace ? next : NEW_URL_ADVICE}`,
    );
  });
}

/** The listed database that holds an offset, or that a recovery which was cut short was for. */
function databaseInPlace(offset: number, survey: Survey): NodeSession {
  const membership = survey.membershipToRecover();
  const [node, another] = survey.nodes.filter((one) => one.offsetIn(membership) === offset);
  if (node && !another) return node;
  if (!node && survey.whySilent) {
    throw new Error(
      `no database that answers held offset ${offset}: ${survey.whySilent}. Start it, or name another as ${offset}=URL`,
    );
  }
  throw new Error(
    `${another ? "several" : "none"} of the listed databases held offset ${offset}. Name the one to use, as ${offset}=URL`,
  );
}

/** `onCopied` hears of each sequence as the joiners got it. */
export async function applyRecovery(
  plan: RecoveryPlan,
  context: CommandContext,
  onCopied?: (record: SequenceRecord) => void,
): Promise<void> {
  const { before, forced, survivors, joiners, former } = plan;
  const trusted = context.trustStorage ?? false;
  const seated = seatedAmong(plan.sources, before);
  await applyForcedChange(plan, context);
  const enrolled = [];
  for (const { offset, node, nodeId } of joiners) {
    // Should this be cut short and a survivor turn up, a version from backups must not outrank it.
    await enroll(node, { nodeId, trusted, membership: survivors.length > 0 ? forced : before });
    enrolled.push({ offset, nodeId, clockMs: await checkedClockMs(node, survivors, context) });
  }
  const membership = withJoiners(forced, enrolled);
  await dismiss(forced, former, context, { acrossLineages: !plan.watched });
  const nodes = joiners.map(({ node }) => node);
  const adjust = (record: SequenceRecord) => allowForUnknownIds(record, plan, membership.step);
  await join({ membership, before, seated, survivors, joiners: nodes, former, adjust, onCopied });
  await shrink(membership, [...survivors, ...nodes]);
}

function allowForUnknownIds(
  known: SequenceRecord,
  { past, survivors, forced }: RecoveryPlan,
  step: number,
): SequenceRecord {
  const strategy = strategyOf(known.definition);
  const floor = past.get(known.definition.name);
  // `--past` is the operator's word, as `advance --reopen` is, unless a mark shows it to be too low.
  const opens = strategy.needsMajority && floor !== undefined && floor >= highestOf(known);
  const openedVersion = opens ? forced.orderedClosedVersion : undefined;
  const record = floor === undefined ? known : combine(known, { ...known, floor, openedVersion });
  return survivors.length > 0 ? record : (strategy.afterBackup?.(record, step) ?? record);
}

async function describeRecovery(plan: RecoveryPlan): Promise<Proposal> {
  const { before, forced, survivors, joiners } = plan;
  const { forcedOut, closings, jumps } = await describeForcedChange(plan, plan.sources, (record) =>
    allowForUnknownIds(record, plan, before.step),
  );
  const effects = [
    ...(survivors.length > 0 ? [] : ["go by backups alone, as no node survives"]),
    ...(forced.clusterId === before.clusterId
      ? []
      : ["take a new cluster id, which running servers and clients will not follow"]),
    ...forcedOut,
    ...closings,
    ...joiners.map(({ offset, node }) => `make ${node.address} a new node at offset ${offset}`),
    "close those offsets' worker numbers, for each Snowflake sequence's max-window plus 10 s",
    ...jumps,
  ];
  return { effects, costly: true };
}

function describeBound(record: SequenceRecord, { past }: RecoveryPlan): string {
  const { name, max = 0n } = currentOf(record);
  const basis =
    record.floor > max
      ? `--past, which is above its max: run \`ticketd sequence update ${name} --max N\``
      : `one headroom above ${past.has(name) ? "both --past and " : ""}the backup's ceiling`;
  return `  ${name}: ${highestOf(record)} (${basis})`;
}

function sayAssumptions(bounds: string[], plan: RecoveryPlan, { say }: CommandContext): void {
  const { before, forced } = plan;
  say(
    "No node survived, so this assumed that no old node still runs, and that no ID was given out above these values:",
  );
  for (const line of bounds) say(line);
  say("If one was, run `ticketd sequence advance NAME --past N` before callers return.");
  say(
    "A sequence that is newer than the backup is lost, so new names are held. Create each again with " +
      "--past, and then run `ticketd sequence allow-new`.",
  );
  say(
    "Settings are those of the backup. Repeat any later `sequence update`, and restart the servers.",
  );
  if (forced.clusterId === before.clusterId) return;
  say(
    `The cluster id is now ${forced.clusterId}, so this copy cannot be taken for ${before.clusterId}. ` +
      "Restart its clients too, and correct any clusterId that they are given.",
  );
}
