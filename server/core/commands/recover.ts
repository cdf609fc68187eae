import { withJoiners } from "../protocol/membership.js";
import type { Database } from "../protocol/node.js";
import { highestOf, larger, type SequenceRecord } from "../protocol/records.js";
import { strategyOf } from "../strategies/table.js";
import { enroll, join, NEW_URL_ADVICE, sayWorkersClosed } from "./join.js";
import { withLockedContacts } from "./locks.js";
import { dismiss, publish } from "./publish.js";
import { planRecovery, type Recovery, type RecoveryPlan } from "./recovery-plan.js";
import type { CommandContext } from "./sessions.js";

/**
 * Forces out whoever holds the offsets, and adds the given databases there under new ids. It always
 * starts from the beginning, since a node that looks sound may have been rewound; so running it
 * again is safe, and costs only another gap.
 */
export function recoverNodes(
  recovery: Recovery,
  databases: readonly Database[],
  context: CommandContext,
): Promise<void> {
  return withLockedContacts(
    [...recovery.targets.values(), ...databases],
    context,
    async (contacts) => {
      await applyRecovery(
        await planRecovery(recovery, contacts, context.runtime.wallMs()),
        context,
      );
    },
  );
}

async function applyRecovery(plan: RecoveryPlan, context: CommandContext): Promise<void> {
  const { before, forced, survivors, joiners, others, past } = plan;
  await publish(before, survivors);
  await publish(forced, survivors);
  const enrolled = [];
  for (const { offset, node } of joiners) {
    const known = survivors.length > 0 ? forced : before;
    enrolled.push({ offset, ...(await enroll(node, known, context.runtime.uuid())) });
  }
  const membership = withJoiners(forced, enrolled);
  await dismiss(forced, others);
  const records = await join({
    membership,
    survivors,
    joiners: joiners.map(({ node }) => node),
    adjust: (record) => allowForUnknownIds(record, plan, membership.step),
  });

  for (const { offset, node } of joiners) {
    context.say(`Recovered offset ${offset} on ${node.address}, as a new node.`);
  }
  if (survivors.length === 0) sayAssumptions(records, past, context);
  sayWorkersClosed(context);
  context.say(`Make sure that any old copy of a recovered node stays stopped. ${NEW_URL_ADVICE}`);
}

function allowForUnknownIds(
  known: SequenceRecord,
  { past, survivors }: RecoveryPlan,
  step: number,
): SequenceRecord {
  const { definition } = known;
  const record = { ...known, floor: larger(known.floor, past.get(definition.name) ?? 0n) };
  if (survivors.length > 0) return record;
  return strategyOf(definition).afterBackup?.(record, step) ?? record;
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
