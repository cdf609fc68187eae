// Dated IDs, such as 20261226000042: a date, and then a counter that starts again in each period.
import { type Calendar, type Period, periodAt } from "../../../../client/common/calendar.js";
import { invalidDefinition } from "../../protocol/definition.js";
import { defineCalendar } from "../calendars.js";

export interface Dating extends Calendar {
  readonly digits: number;
}

/** A period's IDs are those above `floor`, up to `limit`. */
export interface DatedRange extends Period {
  readonly floor: bigint;
  readonly limit: bigint;
}

/** A day's eight digits and eleven more still fit in 63 bits. */
const MAX_DIGITS = 11;

export function defineDating({ digits = 6, ...given }: Partial<Dating>): Dating {
  const calendar = defineCalendar(given);
  // A server of schema 2 would pass over either, and give the wrong date.
  if (calendar.yearStarts ?? calendar.dayStarts) {
    throw invalidDefinition(
      "year-starts and day-starts are for gapless sequences, not for ordered ones",
    );
  }
  if (Number.isInteger(digits) && digits >= 1 && digits <= MAX_DIGITS)
    return { ...calendar, digits };
  throw invalidDefinition(`digits must be from 1 to ${MAX_DIGITS}; got ${digits}`);
}

export function rangeAt(dating: Dating, timeMs: number): DatedRange {
  const period = periodAt(dating, timeMs);
  const size = 10n ** BigInt(dating.digits);
  const floor = BigInt(period.date) * size;
  return { ...period, floor, limit: floor + size - 1n };
}
