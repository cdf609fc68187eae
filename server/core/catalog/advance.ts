import { TicketdError } from "../../../client/common/errors.js";
import { ProblemError } from "../protocol/problem.js";
import { currentOf, highestOf, larger, type SequenceRecord } from "../protocol/records.js";
import type { Conditions } from "../protocol/verdict.js";
import { clockProblem, isClosed } from "../strategies/majority.js";
import { LOW_SHARE } from "../strategies/strategy.js";
import { strategyOf } from "../strategies/table.js";

export interface AdvanceOptions {
  /** The operator's word that no ID above `past` is in use, which opens a closed sequence. */
  readonly reopen?: boolean;
  /** Allows a jump that leaves under a tenth of the range. */
  readonly confirmJump?: boolean;
  /** Makes every check, and changes nothing. */
  readonly dryRun?: boolean;
}

/** The record once it has been advanced. It throws if it may not be. */
export function advanced(
  record: SequenceRecord,
  past: bigint,
  { reopen, confirmJump }: AdvanceOptions,
  conditions: Conditions,
): SequenceRecord {
  const definition = currentOf(record);
  const { name } = definition;
  const { membership, nowMs } = conditions;
  const strategy = strategyOf(definition);
  if (!strategy.checkAdvance) {
    throw new TicketdError(
      "WRONG_STRATEGY",
      `sequence "${name}" is ${strategy.title} sequence, ` +
        (strategy.perScope
          ? `whose scopes are advanced with \`ticketd number advance ${name}\``
          : "whose IDs cannot be advanced"),
    );
  }
  // A floor goes to every node, so one from a fast clock would stop the sequence until its date came.
  const unsure = definition.dated && clockProblem(name, conditions);
  if (unsure) throw new ProblemError(unsure);
  strategy.checkAdvance(definition, past, nowMs);

  const highest = highestOf(record);
  const { share } = strategy.rangeLeft(definition, { nowMs, highest: past });
  if (past > highest && share < LOW_SHARE && !confirmJump) {
    throw new TicketdError(
      "INVALID_ARGUMENT",
      `advancing sequence "${name}" from ${highest} past ${past} leaves under a tenth of its range, ` +
        "and cannot be undone. If that is meant, add --yes, or set confirm_jump in the request",
    );
  }
  const raised = { ...record, floor: larger(record.floor, past) };
  if (!reopen || !strategy.needsMajority || !isClosed(record, membership)) return raised;
  if (past >= highest) return { ...raised, openedVersion: membership.orderedClosedVersion };
  throw new TicketdError(
    "INVALID_ARGUMENT",
    `sequence "${name}" is known to have reached ${highest}, so ${past} is not the highest ID in use. ` +
      `Find that, and reopen it with a --past of ${highest} or more`,
  );
}
