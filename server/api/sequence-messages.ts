// Sequences as the API has them, to and from what the core holds.
import { TicketdError } from "../../client/common/errors.js";
import type { Definition } from "../core/protocol/definition.js";
import { highestOf, type SequenceRecord } from "../core/protocol/records.js";
import {
  type AutoIncrementDefinition,
  defineAutoIncrement,
} from "../core/strategies/auto-increment/definition.js";
import {
  defineSnowflake,
  type SnowflakeDefinition,
} from "../core/strategies/snowflake/definition.js";
import { formatWorkers } from "../core/strategies/snowflake/workers.js";
import type * as v1 from "../../proto/index.js";

export function definitionOf(sequence: v1.Sequence | undefined, nowMs: number): Definition {
  const { name = "", snowflake, autoIncrement } = sequence ?? {};
  if (autoIncrement && !snowflake) return defineAutoIncrement(name, autoIncrement);
  if (autoIncrement || !snowflake) {
    throw new TicketdError(
      "INVALID_DEFINITION",
      "sequence must have a name and exactly one strategy: snowflake or auto_increment",
    );
  }
  const { epoch, bits, workers, maxWindow } = snowflake;
  const maxWindowMs = maxWindow && Number(maxWindow.seconds) * 1000 + maxWindow.nanos / 1e6;
  return defineSnowflake(name, { epochMs: epoch?.getTime(), bits, workers, maxWindowMs }, nowMs);
}

export function sequenceOf(record: SequenceRecord): v1.Sequence {
  const { definition, granted } = record;
  const options = OPTIONS[definition.strategy]?.(definition as never);
  return { name: definition.name, highestMark: highestOf(record), ceiling: granted, ...options };
}

/** By strategy, the field of `Sequence` that holds its options. */
const OPTIONS: Record<string, (definition: never) => Partial<v1.Sequence>> = {
  "auto-increment": ({ start, max }: AutoIncrementDefinition) => ({
    autoIncrement: { start, max },
  }),
  snowflake: ({ epochMs, bits, workers, maxWindowMs }: SnowflakeDefinition) => ({
    snowflake: {
      epoch: new Date(epochMs),
      bits,
      workers: formatWorkers(workers),
      maxWindow: durationOf(maxWindowMs),
    },
  }),
};

function durationOf(ms: number): { seconds: bigint; nanos: number } {
  return { seconds: BigInt(Math.floor(ms / 1000)), nanos: (ms % 1000) * 1e6 };
}
