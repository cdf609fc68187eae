import { messageOf } from "../../../client/common/errors.js";
import { problem, type SequenceProblem } from "../protocol/problem.js";
import { currentOf, highestOf, isPaused, type SequenceRecord } from "../protocol/records.js";
import type { Conditions, Verdict } from "../protocol/verdict.js";
import { majorityProblems } from "./majority.js";
import { strategyOf } from "./table.js";

/**
 * The one verdict on a sequence, for `status`, `check`, the metrics and the page. `met` is what the
 * last attempt to get IDs failed with, which counts unless the conditions explain it.
 */
export function judge(
  record: SequenceRecord,
  conditions: Conditions,
  met?: SequenceProblem,
): Verdict {
  const { problems, rangeLeft } = examine(record, conditions);
  const blocking = problems.filter(({ severity }) => severity === "blocking");
  const warnings = problems.filter(({ severity }) => severity === "warning");
  if (met && blocking.length === 0) blocking.push(met);
  const state = blocking.length > 0 ? "blocked" : warnings.length > 0 ? "warning" : "ok";
  const { missing: awaits } = conditions;
  const all = [...blocking, ...warnings];
  return {
    state,
    problems: awaits.length > 0 ? all.map((one) => ({ ...one, awaits })) : all,
    rangeLeft,
  };
}

/** It never throws, so that one sequence which this release cannot read stops no other. */
function examine(record: SequenceRecord, conditions: Conditions): Omit<Verdict, "state"> {
  const sequence = record.definition.name;
  try {
    const strategy = strategyOf(record.definition);
    const progress = { nowMs: conditions.nowMs, highest: highestOf(record) };
    const { share, warning } = strategy.rangeLeft(currentOf(record), progress);
    const problems = strategy.needsMajority
      ? majorityProblems(
          record,
          strategy.perScope ? withRoom(conditions) : conditions,
          strategy.perScope,
        )
      : [];
    if (!strategy.needsMajority && conditions.granting.length === 0) {
      problems.push(problem("no-node", { sequence, causes: conditions.causes() }));
    }
    // While it is paused its ceiling reads as 0, of which the strategy would make another problem.
    if (isPaused(record)) problems.push(problem("lowering-unfinished", { sequence }));
    else problems.push(...strategy.problemsOf(record, conditions));
    const isSpent = problems.some(({ reason }) => reason === "SEQUENCE_EXHAUSTED");
    if (warning && !isSpent) problems.push(warning);
    return { problems, rangeLeft: share };
  } catch (error) {
    return {
      problems: [problem("server-failed", { sequence, cause: messageOf(error) })],
      rangeLeft: 1,
    };
  }
}

/** On a full disk a counter still fits in its page, but a ledger cannot grow. */
function withRoom(conditions: Conditions): Conditions {
  const full = conditions.causes()?.filter(({ code }) => code === "unwritable") ?? [];
  const granting = conditions.granting.filter(({ offset }) =>
    full.every((one) => one.offset !== offset),
  );
  return { ...conditions, granting };
}
