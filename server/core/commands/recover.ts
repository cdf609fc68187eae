import { offsetFor, withJoiners } from "../protocol/membership.js";
import { combine, highestOf, type SequenceRecord } from "../protocol/records.js";
import type { Database } from "../protocol/session.js";
import { strategyOf } from "../strategies/table.js";
import type { CommandContext, Proposal } from "./context.js";
import { applyForcedChange, describeForcedChange } from "./forced-change.js";
import { checkedClockMs, enroll, join, NEW_URL_ADVICE } from "./join.js";
import { withLockedContacts } from "./locks.js";
import { dismiss, shrink } from "./publish.js";
import { Outcome } from "./recovery-outcome.js";
import {
  databaseInPlace,
  planRecovery,
  type Recovery,
  type RecoveryPlan,
  sourcesOf,
} from "./recovery-plan.js";
import { mustReach } from "./sessions.js";
import { gather, seatedAmong } from "./transfer.js";

/**
 * Forces out whoever holds the offsets, and adds the given databases there under new ids. It always
 * starts from the beginning, since a node that looks sound may have been rewound; so running it
 * again is safe, and costs only another gap.
 */
export function recoverNodes(
  { targets, past, keepClusterId = false }: Recovery,
  databases: readonly Database[],
  context: CommandContext,
): Promise<void> {
  const named = [...targets.values()].filter((database) => database !== undefined);
  return withLockedContacts([...named, ...databases], context, async (contacts) => {
    const sessionFor = (offset: number, database: Database | undefined) => {
      const contact = database && contacts[named.indexOf(database)];
      return contact ? mustReach(contact) : databaseInPlace(offset, contacts);
    };
    const sessions = new Map(
      [...targets].map(([offset, database]) => [offset, sessionFor(offset, database)]),
    );
    const plan = await planRecovery(
      sessions,
      { past, keepClusterId: keepClusterId || databases.length > 0 },
      contacts,
      context,
    );
    if (context.approve && !(await context.approve(await describeRecovery(plan)))) return;
    // A database that was at this offset under the same URL needs no change on the servers.
    const inPlace = plan.joiners.every(
      ({ offset, node }) => offsetFor(plan.before, node.nodeId) === offset,
    );
    const losingTrust = plan.joiners.filter(
      ({ node, trusted }) => !trusted && node.state.enrollment?.trusted,
    );
    const outcome = new Outcome(plan);
    await applyRecovery(plan, { ...context, acrossLineages: true }, (record) =>
      outcome.note(record),
    );
    outcome.say(context);
    for (const { offset, node } of losingTrust) {
      context.say(
        `${node.address} is no longer trusted. If its storage keeps every commit, run \`ticketd node trust ${offset}\`.`,
      );
    }
    context.say(
      "Make sure that any old copy of a recovered node stays stopped. " +
        (inPlace
          ? "Next: run `ticketd check`. Servers that list the same URL need no change."
          : NEW_URL_ADVICE),
    );
  });
}

/** `onCopied` hears of each sequence as the joiners got it. */
export async function applyRecovery(
  plan: RecoveryPlan,
  context: Parameters<typeof dismiss>[2],
  onCopied?: (record: SequenceRecord) => void,
): Promise<void> {
  const { before, forced, survivors, joiners, former } = plan;
  const seated = seatedAmong(sourcesOf(plan), before);
  await applyForcedChange(plan, context);
  const enrolled = [];
  for (const { offset, node, nodeId, trusted } of joiners) {
    // Should this be cut short and a survivor turn up, a version from backups must not outrank it.
    await enroll(node, { nodeId, trusted, membership: survivors.length > 0 ? forced : before });
    enrolled.push({ offset, nodeId, clockMs: await checkedClockMs(node, survivors, context) });
  }
  const membership = withJoiners(forced, enrolled);
  await dismiss(forced, former, context);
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
  const { forcedOut, closings, jumps } = await describeForcedChange(
    plan,
    gather(sourcesOf(plan), before),
    (record) => allowForUnknownIds(record, plan, before.step),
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
