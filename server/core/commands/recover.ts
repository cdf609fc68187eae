import { offsetFor, withJoiners } from "../protocol/membership.js";
import { combine, currentOf, highestOf, type SequenceRecord } from "../protocol/records.js";
import type { Database } from "../protocol/session.js";
import { strategyOf } from "../strategies/table.js";
import type { CommandContext, Proposal } from "./context.js";
import { describeForcedChange, describeJumps, listed, ORDERED_CLOSED } from "./forced-change.js";
import { checkedClockMs, enroll, join, NEW_URL_ADVICE, sayWorkersClosed } from "./join.js";
import { withLockedContacts } from "./locks.js";
import { dismiss, publish, shrink } from "./publish.js";
import {
  databaseInPlace,
  gatherKnown,
  planRecovery,
  type Recovery,
  type RecoveryPlan,
} from "./recovery-plan.js";
import { mustReach } from "./sessions.js";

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
  const named = [...targets.values()].filter((database) => database !== undefined);
  return withLockedContacts([...named, ...databases], context, async (contacts) => {
    const sessionFor = (offset: number, database: Database | undefined) => {
      const contact = database && contacts[named.indexOf(database)];
      return contact ? mustReach(contact) : databaseInPlace(offset, contacts);
    };
    const sessions = new Map(
      [...targets].map(([offset, database]) => [offset, sessionFor(offset, database)]),
    );
    const plan = await planRecovery(sessions, past, contacts, context);
    if (context.approve && !(await context.approve(await describeRecovery(plan)))) return;
    // A database that was at this offset under the same URL needs no change on the servers.
    const inPlace = plan.joiners.every(
      ({ offset, node }) => offsetFor(plan.before, node.nodeId) === offset,
    );
    const losingTrust = plan.joiners.filter(
      ({ node, trusted }) => !trusted && node.state.enrollment?.trusted,
    );
    sayRecovered(plan, await applyRecovery(plan, context), context);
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

/** Returns the sequences as the joiners got them. */
export async function applyRecovery(
  plan: RecoveryPlan,
  context: CommandContext,
): Promise<SequenceRecord[]> {
  const { before, forced, survivors, joiners, former } = plan;
  await publish(before, survivors);
  await publish(forced, survivors);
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
  const records = await join({ membership, survivors, joiners: nodes, former, adjust });
  await shrink(membership, [...survivors, ...nodes]);
  return records;
}

function allowForUnknownIds(
  known: SequenceRecord,
  { past, survivors, forced }: RecoveryPlan,
  step: number,
): SequenceRecord {
  const strategy = strategyOf(known.definition);
  const floor = past.get(known.definition.name);
  // `--past` is an advance, so it opens what the loss of a majority has closed.
  const openedVersion = strategy.needsMajority ? forced.orderedClosedVersion : undefined;
  const record = floor === undefined ? known : combine(known, { ...known, floor, openedVersion });
  return survivors.length > 0 ? record : (strategy.afterBackup?.(record, step) ?? record);
}

async function describeRecovery(plan: RecoveryPlan): Promise<Proposal> {
  const known = [...(await gatherKnown(plan)).values()];
  const adjusted = known.map((record) => allowForUnknownIds(record, plan, plan.before.step));
  const stayClosed = known.filter(({ definition }) => !plan.past.has(definition.name));
  const effects = [
    ...(plan.survivors.length > 0 ? [] : ["go by backups alone, as no node survives"]),
    ...describeForcedChange(plan, stayClosed),
    ...plan.joiners.map(
      ({ offset, node }) => `make ${node.address} a new node at offset ${offset}`,
    ),
    "close those offsets' worker numbers, for each Snowflake sequence's max-window plus 10 s",
    ...listed(describeJumps(known, adjusted)),
  ];
  return { effects, costly: true };
}

function sayRecovered(
  plan: RecoveryPlan,
  records: readonly SequenceRecord[],
  context: CommandContext,
): void {
  for (const { offset, node } of plan.joiners) {
    context.say(`Recovered offset ${offset} on ${node.address}, as a new node.`);
  }
  if (plan.survivors.length === 0) sayAssumptions(records, plan.past, context);
  const isClosed = (record: SequenceRecord) => {
    const strategy = strategyOf(record.definition);
    return strategy.needsMajority && strategy.isClosed?.(record, plan.forced, 0);
  };
  if (records.some(isClosed)) context.say(ORDERED_CLOSED);
  sayWorkersClosed(context);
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
    const { name, max = 0n } = currentOf(record);
    if (!strategyOf(record.definition).afterBackup) continue;
    const basis =
      record.floor > max
        ? `--past, which is above its max: run \`ticketd sequence update ${name} --max N\``
        : `one headroom above ${past.has(name) ? "both --past and " : ""}the backup's ceiling`;
    say(`  ${name}: ${highestOf(record)} (${basis})`);
  }
  say("If one was, run `ticketd sequence advance NAME --past N` before callers return.");
  say(
    "Settings are those of the backup. Repeat any later `sequence update`, and restart the servers.",
  );
}
