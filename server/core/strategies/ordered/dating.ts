// Dated IDs, such as 20261226000042: a date, and then a counter that starts again in each period.
import { quote } from "../../../../client/common/errors.js";
import { invalidDefinition } from "../../protocol/definition.js";

export interface Dating {
  readonly period: "day" | "month" | "year";
  /** An IANA name, as `Intl` spells it. */
  readonly zone: string;
  readonly digits: number;
}

/** One day, month or year. Its IDs are those above `floor`, up to `limit`. */
export interface Period {
  readonly date: number;
  readonly floor: bigint;
  readonly limit: bigint;
  readonly startMs: number;
  /** When the next one starts. */
  readonly endMs: number;
}

/** A day's eight digits and eleven more still fit in 63 bits. */
const MAX_DIGITS = 11;
/** No period is longer, whatever a zone does to its clocks. */
const LONGEST_PERIOD_MS = 370 * 86_400_000;

export function defineDating({ period, zone = "UTC", digits = 6 }: Partial<Dating>): Dating {
  if (!period) throw invalidDefinition("a dated sequence needs a period: day, month or year");
  if (!(Number.isInteger(digits) && digits >= 1 && digits <= MAX_DIGITS)) {
    throw invalidDefinition(`digits must be from 1 to ${MAX_DIGITS}; got ${digits}`);
  }
  try {
    return { period, zone: formatIn(zone.trim()).resolvedOptions().timeZone, digits };
  } catch {
    throw invalidDefinition(
      `zone must be an IANA time zone, such as Asia/Seoul or UTC; got ${quote(zone)}`,
    );
  }
}

function formatIn(timeZone: string): Intl.DateTimeFormat {
  return new Intl.DateTimeFormat("en-US", {
    timeZone,
    year: "numeric",
    month: "2-digit",
    day: "2-digit",
  });
}

const calendars = new WeakMap<Dating, Calendar>();

/** Making one, and finding its first period, take about a millisecond. */
export function calendarOf(dating: Dating): Calendar {
  const calendar = calendars.get(dating) ?? new Calendar(dating);
  calendars.set(dating, calendar);
  return calendar;
}

/** Finds the period that a time lies in. */
export class Calendar {
  readonly #dating: Dating;
  readonly #format: Intl.DateTimeFormat;
  /** Two, since around midnight the same rounds ask about both. */
  #recent: Period[] = [];

  constructor(dating: Dating) {
    this.#dating = dating;
    this.#format = formatIn(dating.zone);
  }

  periodAt(timeMs: number): Period {
    const known = this.#recent.find(({ startMs, endMs }) => timeMs >= startMs && timeMs < endMs);
    if (known) return known;
    const date = this.#dateAt(timeMs);
    const size = 10n ** BigInt(this.#dating.digits);
    const period = {
      date,
      floor: BigInt(date) * size,
      limit: BigInt(date + 1) * size - 1n,
      startMs: this.#firstMsOf(date, timeMs - LONGEST_PERIOD_MS, timeMs),
      endMs: this.#firstMsOf(date + 1, timeMs, timeMs + LONGEST_PERIOD_MS),
    };
    this.#recent = [period, ...this.#recent.slice(0, 1)];
    return period;
  }

  #dateAt(timeMs: number): number {
    const parts = new Map(
      this.#format.formatToParts(timeMs).map(({ type, value }) => [type, value]),
    );
    const fields = ["year", "month", "day"] as const;
    const used = fields.slice(0, fields.indexOf(this.#dating.period) + 1);
    return Number(used.map((field) => parts.get(field)).join(""));
  }

  /** The first time with this date or a later one. `Intl` converts only from a time, so it bisects. */
  #firstMsOf(date: number, beforeMs: number, withinMs: number): number {
    while (withinMs - beforeMs > 1) {
      const middleMs = Math.floor((beforeMs + withinMs) / 2);
      if (this.#dateAt(middleMs) >= date) withinMs = middleMs;
      else beforeMs = middleMs;
    }
    return withinMs;
  }
}
