// The periods of a dated sequence: days, months or years, in a time zone.
import { Temporal } from "temporal-polyfill";
import { quote, TicketdError } from "./errors.js";

/** As it is stored in a definition. Each value has one spelling, and a default start is left out. */
export interface Calendar {
  readonly period: "day" | "month" | "year";
  /** An IANA name. */
  readonly zone: string;
  /** MM-DD, where a year does not start on 1 January. */
  readonly yearStarts?: string;
  /** HH:MM, where a day does not start at midnight. */
  readonly dayStarts?: string;
}

/** One day, month or year. */
export interface Period {
  /** The digits of its first day that tell it from the others: 20261226, 202612 or 2026. */
  readonly date: number;
  /** Its first and last days, as YYYY-MM-DD. */
  readonly firstDay: string;
  readonly lastDay: string;
  readonly startMs: number;
  /** When the next one starts. */
  readonly endMs: number;
}

const DATE_DIGITS = { day: 8, month: 6, year: 4 };

/** Temporal is too slow for every call. Two are kept, since around midnight both are asked for. */
const recent = new WeakMap<Calendar, Period[]>();

/** The period that a time lies in. */
export function periodAt(calendar: Calendar, timeMs: number): Period {
  const known = recent.get(calendar)?.find((p) => timeMs >= p.startMs && timeMs < p.endMs);
  if (known) return known;
  const time = Temporal.Instant.fromEpochMilliseconds(Math.floor(timeMs));
  // From tomorrow, since a zone may put its clocks back across midnight.
  let day = time.toZonedDateTimeISO(calendar.zone).toPlainDate().add({ days: 1 });
  while (startMsOf(calendar, day) > timeMs) day = day.subtract({ days: 1 });
  return periodWith(calendar, day);
}

/** The period that a date, YYYY-MM-DD, lies in. */
export function periodOn(calendar: Calendar, date: string): Period {
  const day = parseDay(date);
  if (!day) {
    throw new TicketdError(
      "INVALID_ARGUMENT",
      `date must be a day of the calendar, such as 2026-03-31; got ${quote(date)}`,
    );
  }
  const known = recent.get(calendar)?.find((p) => date >= p.firstDay && date <= p.lastDay);
  return known ?? periodWith(calendar, day);
}

/** Nothing, unless it is YYYY-MM-DD and there is such a day. */
export function parseDay(date: string): Temporal.PlainDate | undefined {
  try {
    return /^\d{4}-\d\d-\d\d$/.test(date) ? Temporal.PlainDate.from(date) : undefined;
  } catch {
    return undefined;
  }
}

function periodWith(calendar: Calendar, day: Temporal.PlainDate): Period {
  const first = firstDayOf(calendar, day);
  const next = first.add({ [`${calendar.period}s`]: 1 });
  const period = {
    date: Number(first.toString().replaceAll("-", "").slice(0, DATE_DIGITS[calendar.period])),
    firstDay: first.toString(),
    lastDay: next.subtract({ days: 1 }).toString(),
    startMs: startMsOf(calendar, first),
    endMs: startMsOf(calendar, next),
  };
  recent.set(calendar, [period, ...(recent.get(calendar) ?? []).slice(0, 1)]);
  return period;
}

function firstDayOf({ period, yearStarts = "01-01" }: Calendar, day: Temporal.PlainDate) {
  if (period !== "year") return period === "day" ? day : day.with({ day: 1 });
  const first = Temporal.PlainMonthDay.from(yearStarts).toPlainDate({ year: day.year });
  return Temporal.PlainDate.compare(first, day) > 0 ? first.subtract({ years: 1 }) : first;
}

/** A time that the clocks skip counts as later by the skip. One that comes twice counts the first time. */
function startMsOf({ zone, dayStarts }: Calendar, day: Temporal.PlainDate): number {
  return day.toZonedDateTime({ timeZone: zone, plainTime: dayStarts }).epochMilliseconds;
}
