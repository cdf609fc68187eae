import { TicketdError } from "../../../client/common/errors.js";
import type { Raise } from "../protocol/ceiling.js";
import type { Definition } from "../protocol/definition.js";
import { isPaused, type SequenceRecord } from "../protocol/records.js";
import { autoIncrement } from "./auto-increment/strategy.js";
import { gapless } from "./gapless/strategy.js";
import { ordered } from "./ordered/strategy.js";
import { snowflake } from "./snowflake/strategy.js";
import type { Strategy } from "./strategy.js";

/** By the name in a definition. A new strategy is a folder beside this file, and a row here. */
const STRATEGIES: Record<string, Strategy> = {
  "auto-increment": autoIncrement,
  gapless,
  ordered,
  snowflake,
};

/** A later release may have created a sequence that this one must leave alone. */
export function hasStrategy({ strategy }: Definition): boolean {
  return strategy in STRATEGIES;
}

export function strategyOf({ name, strategy }: Definition): Strategy {
  const known = STRATEGIES[strategy];
  if (known) return known;
  throw new TicketdError(
    "NO_NODE",
    `sequence "${name}" has the strategy ${strategy}, which this release lacks. Upgrade ticketd`,
  );
}

/** The flags of `ticketd sequence create` that give this definition. */
export function formatDefinition(definition: Definition): string {
  return `--strategy ${definition.strategy} ${strategyOf(definition).flagsOf(definition)}`;
}

export function nextRaise(record: SequenceRecord, step: number): Raise {
  if (isPaused(record)) return { record, ceiling: 0n };
  return { record, ceiling: strategyOf(record.definition).nextCeiling?.(record, step) ?? 0n };
}
