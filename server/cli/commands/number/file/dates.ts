// Dates as people export them. Every reading of a cell is tried, and they have to agree.
import { periodFinder } from "../../../../../client/admin/import-rows.js";
import {
  type Calendar,
  parseDay,
  periodAt,
  periodOn,
} from "../../../../../client/common/calendar.js";
import { quote } from "../../../../../client/common/errors.js";
import type { Sequence } from "../../../../../proto/index.js";
import { instantOf } from "./cells.js";

const MONTHS =
  "january february march april may june july august september october november december".split(
    " ",
  );
const TIME =
  /[T ]+(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? ?([AP]M)? ?(Z|UTC|[-+]\d\d(?::?\d\d)?)?$/i;

/** `date` is absent if the cell names a month or a year. `period` is if the sequence is not dated. */
export interface Dating {
  readonly date?: string;
  readonly period?: string;
}

/** The first and the last day that a cell may mean. */
type Reading = readonly [string, string];

export class Dates {
  readonly periodOf: (day: string) => string | undefined;
  readonly #days: Calendar;
  /** Temporal is too slow for every row. */
  readonly #readings = new Map<string, Reading[]>();
  readonly #spans = new Map<string, { startMs: number; endMs: number }>();

  constructor(sequence: Sequence) {
    const { dated, zone } = sequence.gapless ?? {};
    this.periodOf = periodFinder(sequence);
    this.#days = { period: "day", zone: dated?.zone ?? zone ?? "UTC", dayStarts: dated?.dayStarts };
  }

  /** Where only the period counts, readings within one period agree. */
  read(name: string, text: string, counts: "day" | "period"): Dating {
    const readings = this.#readingsOf(text);
    const [first, last] = readings[0] ?? [];
    const refuse = (why: string) =>
      new Error(`${name} must have the form 2026-03-31; got ${quote(text)}${why}`);
    if (!first) throw refuse("");
    const period = this.periodOf(first);
    const isOneReading = readings.every(([day]) => day === first);
    if (isOneReading && first === last) return { date: first, period };
    const isOnePeriod = period && readings.flat().every((day) => this.periodOf(day) === period);
    if (isOnePeriod && (isOneReading || counts === "period")) return { period };
    if (isOneReading) throw refuse(period ? ", which spans several periods" : "");
    throw refuse(`, which could be ${[...new Set(readings.flat())].join(" or ")}`);
  }

  /** The first day that fits what a text shows of its date, such as 2026-03 or XXXX-03-09. */
  firstDayLike(shown: string, period: string | undefined): string | undefined {
    const id = `${shown} ${period}`;
    if (!this.#readings.has(id)) {
      const from = parseDay(period ?? `${shown.slice(0, 4)}-01-01`);
      const days = from ? Array.from({ length: 366 }, (_, days) => String(from.add({ days }))) : [];
      const fitting = days.filter((day) => fitsDay(shown, day));
      this.#readings.set(id, fitting.slice(0, 1).map(oneDay));
    }
    return this.#readings.get(id)?.[0]?.[0];
  }

  #readingsOf(text: string): Reading[] {
    const time = TIME.exec(text);
    const written = text.slice(0, time?.index);
    const readings = this.#readings.get(written) ?? readingsOf(written);
    this.#readings.set(written, readings);
    if (!time) return readings;
    const [, hours, minutes, seconds = "00", half, zone = "Z"] = time;
    const hour = half ? (Number(hours) % 12) + (/p/i.test(half) ? 12 : 0) : Number(hours);
    const clock = `${String(hour).padStart(2, "0")}:${minutes}:${seconds}`;
    // That is how a date is shown in a column of times.
    if (clock === "00:00:00") return readings;
    // A time may be of another day in the sequence's zone. One with no zone may be local, or UTC.
    return readings.flatMap(([day]) => {
      const ms = instantOf("a time", `${day}T${clock}${/^[-+]/.test(zone) ? zone : "Z"}`).getTime();
      const span = this.#spans.get(day) ?? periodOn(this.#days, day);
      this.#spans.set(day, span);
      const isSame = ms >= span.startMs && ms < span.endMs;
      const days = isSame ? [day] : [day, periodAt(this.#days, ms).firstDay];
      const isBeforeDay = !time[5] && clock < (this.#days.dayStarts ?? "");
      if (isBeforeDay) days.push(periodAt(this.#days, span.startMs - 1).firstDay);
      return days.map(oneDay);
    });
  }
}

const oneDay = (day: string): Reading => [day, day];

export const fitsDay = (shown: string, day: string) =>
  Array.from(shown).every((character, at) => character === "X" || character === day[at]);

function readingsOf(text: string): Reading[] {
  const [, year, month] = /^(\d{4})(?:[-/](\d\d))?$/.exec(text) ?? [];
  if (year) {
    const last = parseDay(`${year}-${month ?? 12}-01`)?.with({ day: 31 });
    return last ? [[`${year}-${month ?? "01"}-01`, String(last)]] : [];
  }
  const parts = text
    .replace(/^(\d{4})(\d\d)(\d\d)$/, "$1-$2-$3")
    .replace(/(?<=\d)(st|nd|rd|th)\b/, "")
    .toLowerCase()
    .split(/[-/., ]+/)
    .filter(Boolean);
  if (parts.length !== 3) return [];
  const [first = "", second = ""] = parts;
  // With dots, and before a month's name, the day comes first.
  const isDayFirst = /^\d\d?\./.test(text) || (first.length < 4 && /^\D/.test(second));
  return (isDayFirst ? ["dmy"] : ["ymd", "dmy", "mdy"]).flatMap((order) => {
    const [y = "", m = "", d = ""] = Array.from("ymd", (part) => parts[order.indexOf(part)]);
    const named = m.length > 2 && MONTHS.findIndex((name) => name.startsWith(m)) + 1;
    const day = [y.length === 2 ? `20${y}` : y, String(named || m), d]
      .map((part) => part.padStart(2, "0"))
      .join("-");
    return parseDay(day) ? [oneDay(day)] : [];
  });
}
