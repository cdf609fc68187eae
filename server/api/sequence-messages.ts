// Sequences as the API has them, to and from what the core holds.
import type { Calendar } from "../../client/common/calendar.js";
import * as v1 from "../../proto/index.js";
import { type Definition, invalidDefinition } from "../core/protocol/definition.js";
import type { Membership } from "../core/protocol/membership.js";
import { currentOf, highestOf, type SequenceRecord, textOf } from "../core/protocol/records.js";
import {
  type AutoIncrementDefinition,
  defineAutoIncrement,
} from "../core/strategies/auto-increment/definition.js";
import { headroomAt } from "../core/strategies/auto-increment/headroom.js";
import { defineGapless, type GaplessDefinition } from "../core/strategies/gapless/definition.js";
import { isClosed } from "../core/strategies/majority.js";
import { defineOrdered, type OrderedDefinition } from "../core/strategies/ordered/definition.js";
import {
  defineSnowflake,
  type SnowflakeDefinition,
} from "../core/strategies/snowflake/definition.js";
import { formatWorkers } from "../core/strategies/snowflake/workers.js";
import { strategyOf } from "../core/strategies/table.js";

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
  read: ({ name, ordered }) =>
    ordered && defineOrdered(name, { ...ordered, dated: calendarOf(ordered.dated) }),
  write(record) {
    const { start, max, dated } = currentOf(record);
    return { ordered: dated ? { dated: datingOf(dated) } : { start, max } };
  },
};

const gaplessForm: Form<GaplessDefinition> = {
  read({ name, gapless }) {
    if (gapless?.dated?.digits !== undefined) {
      throw invalidDefinition(
        "digits is for ordered sequences. A gapless one pads its numbers with a template, such as {n:6}",
      );
    }
    return gapless && defineGapless(name, { ...gapless, dated: calendarOf(gapless.dated) });
  },
  write(record) {
    const { start, max, dated, zone } = currentOf(record);
    // Its marks count the nodes' writes, and say nothing of its numbers.
    return { gapless: { start, max, dated: dated && datingOf(dated), zone }, highestMark: 0n };
  },
};

function calendarOf(dating: v1.Dating | undefined) {
  return dating && { ...dating, period: PERIODS.find(([, code]) => code === dating.period)?.[0] };
}

function datingOf(calendar: Calendar): v1.Dating {
  const [, period] = PERIODS.find(([word]) => word === calendar.period) ?? PERIODS[0];
  return { ...calendar, period };
}

const FORMS: Record<string, Form> = {
  "auto-increment": autoIncrementForm,
  gapless: gaplessForm,
  ordered: orderedForm,
  snowflake: snowflakeForm,
};

export function definitionOf(sequence: v1.Sequence | undefined, nowMs: number): Definition {
  const [definition, another] = Object.values(FORMS).flatMap(
    (form) => (sequence && form.read(sequence, nowMs)) ?? [],
  );
  if (definition && !another) return definition;
  throw invalidDefinition(
    "sequence must have a name and exactly one strategy: snowflake, auto_increment, ordered or gapless",
  );
}

export function sequenceOf(
  record: SequenceRecord,
  membership: Membership | undefined,
): v1.Sequence {
  const { definition, granted, floor, settings } = record;
  return {
    name: definition.name,
    highestMark: highestOf(record),
    ceiling: granted,
    floor: floor > 0n ? floor : undefined,
    revision: settings?.revision,
    retired: settings?.retired ? true : undefined,
    template: textOf(record)?.template,
    closed:
      membership && strategyOf(definition).needsMajority && isClosed(record, membership)
        ? true
        : undefined,
    ...FORMS[definition.strategy]?.write(record, membership),
  };
}

function msOf(duration: Duration | undefined): number | undefined {
  return duration && Number(duration.seconds) * 1000 + duration.nanos / 1e6;
}

function durationOf(ms: number): Duration {
  return { seconds: BigInt(Math.floor(ms / 1000)), nanos: (ms % 1000) * 1e6 };
}
