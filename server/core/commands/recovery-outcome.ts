import { currentOf, highestOf, type SequenceRecord } from "../protocol/records.js";
import { isClosed } from "../strategies/majority.js";
import { strategyOf } from "../strategies/table.js";
import type { CommandContext } from "./context.js";
import { ORDERED_CLOSED } from "./forced-change.js";
import { sayWorkersClosed } from "./join.js";
import type { RecoveryPlan } from "./recovery-plan.js";

/** What a recovery did and assumed, for the operator. */
export class Outcome {
  readonly #plan: RecoveryPlan;
  readonly #assumed: string[] = [];
  #closedAny = false;

  constructor(plan: RecoveryPlan) {
    this.#plan = plan;
  }

  note(record: SequenceRecord): void {
    const { forced, survivors, past } = this.#plan;
    const strategy = strategyOf(record.definition);
    if (strategy.needsMajority && isClosed(record, forced)) this.#closedAny = true;
    if (survivors.length > 0 || !strategy.afterBackup) return;
    const { name, max = 0n } = currentOf(record);
    const basis =
      record.floor > max
        ? `--past, which is above its max: run \`ticketd sequence update ${name} --max N\``
        : `one headroom above ${past.has(name) ? "both --past and " : ""}the backup's ceiling`;
    this.#assumed.push(`  ${name}: ${highestOf(record)} (${basis})`);
  }

  say(context: CommandContext): void {
    for (const { offset, node } of this.#plan.joiners) {
      context.say(`Recovered offset ${offset} on ${node.address}, as a new node.`);
    }
    if (this.#plan.survivors.length === 0) this.#sayAssumptions(context);
    if (this.#closedAny) context.say(ORDERED_CLOSED);
    sayWorkersClosed(context);
  }

  #sayAssumptions({ say }: CommandContext): void {
    const { before, forced } = this.#plan;
    say(
      "No node survived, so this assumed that no old node still runs, and that no ID was given out above these values:",
    );
    for (const line of this.#assumed) say(line);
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
}
