// Sequences as the API has them, to and from what the core holds.
import * as v1 from "../../proto/index.js";
import { type Definition, invalidDefinition } from "../core/protocol/definition.js";
import type { Membership } from "../core/protocol/membership.js";
import { currentOf, highestOf, type SequenceRecord } from "../core/protocol/records.js";
import {
  type AutoIncrementDefinition,
  defineAutoIncrement,
} from "../core/strategies/auto-increment/definition.js";
import { headroomAt } from "../core/strategies/auto-increment/headroom.js";
import {
  defineOrdered,
  isClosed,
  type OrderedDefinition,
} from "../core/strategies/ordered/definition.js";
import {
  defineSnowflake,
  type SnowflakeDefinition,
} from "../core/strategies/snowflake/definition.js";
import { formatWorkers } from "../core/strategies/snowflake/workers.js";

type Duration = NonNullable<v1.SnowflakeOptions["maxWindow"]>;

/** One strategy's side of a `Sequence` message. */
interface Form<D extends Definition = Definition> {
  /** Nothing, if the message is not of this strategy. */
  read(sequence: v1.Sequence, nowMs: number): D | undefined;
  write(record: SequenceRecord<D>, membership: Membership | undefined): Partial<v1.Sequence>;
}

const PERIODS = [
  ["day", v1.DatingPeriod.DATING_PERIOD_DAY],
  ["month", v1.DatingPeriod.DATING_PERIOD_MONTH],
  ["year", v1.DatingPeriod.DATING_PERIOD_YEAR],
] as const;

const autoIncrementForm: Form<AutoIncrementDefinition> = {
  read: ({ name, autoIncrement }) => autoIncrement && defineAutoIncrement(name, autoIncrement),
  write(record, membership) {
    const definition = currentOf(record);
    const { start, max, headroom } = definition;
    const effectiveHeadroom = headroomAt(definition, highestOf(record), membership?.step ?? 1);
    return { autoIncrement: { start, max, headroom }, effectiveHeadroom };
  },
};

const snowflakeForm: Form<SnowflakeDefinition> = {
  read({ name, snowflake }, nowMs) {
    if (!snowflake) return undefined;
    const { epoch, maxWindow, tick, ...rest } = snowflake;
    const times = { epochMs: epoch?.getTime(), maxWindowMs: msOf(maxWindow), tickMs: msOf(tick) };
    return defineSnowflake(name, { ...rest, ...times }, nowMs);
  },
  write(record) {
    const { epochMs, bits, workers, maxWindowMs, tickMs, counterFirst } = currentOf(record);
    return {
      snowflake: {
        epoch: new Date(epochMs),
        bits,
        workers: formatWorkers(workers),
        maxWindow: durationOf(maxWindowMs),
        tick: tickMs === undefined ? undefined : durationOf(tickMs),
        counterFirst,
      },
    };
  },
};

const orderedForm: Form<OrderedDefinition> = {
  read({ name, ordered }) {
    const [period] = PERIODS.find(([, code]) => code === ordered?.dated?.period) ?? [];
    return (
      ordered &&
      defineOrdered(name, { ...ordered, dated: ordered.dated && { ...ordered.dated, period } })
    );
  },
  write(record, membership) {
    const { start, max, dated } = currentOf(record);
    const [, period] = PERIODS.find(([word]) => word === dated?.period) ?? [];
    return {
      ordered: dated && period ? { dated: { ...dated, period } } : { start, max },
      closed: membership && isClosed(record, membership) ? true : undefined,
    };
  },
};

const FORMS: Record<string, Form> = {
  "auto-increment": autoIncrementForm,
  ordered: orderedForm,
  snowflake: snowflakeForm,
};

export function definitionOf(sequence: v1.Sequence | undefined, nowMs: number): Definition {
  const [definition, another] = Object.values(FORMS).flatMap(
    (form) => (sequence && form.read(sequence, nowMs)) ?? [],
  );
  if (definition && !another) return definition;
  throw invalidDefinition(
    "sequence must have a name and exactly one strategy: snowflake, auto_increment or ordered",
  );
}

export function sequenceOf(
  record: SequenceRecord,
  membership: Membership | undefined,
): v1.Sequence {
  const { definition, granted, settings } = record;
  return {
    name: definition.name,
    highestMark: highestOf(record),
    ceiling: granted,
    revision: settings?.revision,
    retired: settings?.retired ? true : undefined,
    ...FORMS[definition.strategy]?.write(record, membership),
  };
}

function msOf(duration: Duration | undefined): number | undefined {
  return duration && Number(duration.seconds) * 1000 + duration.nanos / 1e6;
}

function durationOf(ms: number): Duration {
  return { seconds: BigInt(Math.floor(ms / 1000)), nanos: (ms % 1000) * 1e6 };
}
