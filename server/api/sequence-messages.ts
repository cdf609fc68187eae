// Sequences as the API has them, to and from what the core holds.
import { TicketdError } from "../../client/common/errors.js";
import type * as v1 from "../../proto/index.js";
import {
  defineAutoIncrement,
  type Definition,
  defineSnowflake,
} from "../core/protocol/definition.js";
import { highestOf, type SequenceRecord } from "../core/protocol/records.js";
import { formatWorkers } from "../core/strategies/snowflake/workers.js";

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
  const common = { name: definition.name, highestMark: highestOf(record), ceiling: granted };
  if (definition.strategy === "auto-increment") {
    return { ...common, autoIncrement: { start: definition.start, max: definition.max } };
  }
  const { epochMs, bits, workers, maxWindowMs } = definition;
  const maxWindow = {
    seconds: BigInt(Math.floor(maxWindowMs / 1000)),
    nanos: (maxWindowMs % 1000) * 1e6,
  };
  const epoch = new Date(epochMs);
  return { ...common, snowflake: { epoch, bits, workers: formatWorkers(workers), maxWindow } };
}
