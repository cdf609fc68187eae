// What the dated strategies share: the calendar in a definition.
import { type Calendar, parseDay } from "../../../client/common/calendar.js";
import { quote } from "../../../client/common/errors.js";
import { invalidDefinition } from "../protocol/definition.js";

export function defineCalendar(given: Partial<Calendar>): Calendar {
  const { period, zone = "UTC", yearStarts = "01-01", dayStarts = "00:00" } = given;
  if (!period) throw invalidDefinition("a dated sequence needs a period: day, month or year");
  // In a year that is not a leap year, since every year must have the day.
  if (!parseDay(`2001-${yearStarts}`)) {
    throw invalidDefinition(
      `year-starts must be a month and a day that every year has, such as 04-01; got ${quote(yearStarts)}`,
    );
  }
  if (yearStarts !== "01-01" && period !== "year") {
    throw invalidDefinition(`year-starts needs --dated year; this is dated by the ${period}`);
  }
  if (!/^([01]\d|2[0-3]):[0-5]\d$/.test(dayStarts)) {
    throw invalidDefinition(`day-starts must be from 00:00 to 23:59; got ${quote(dayStarts)}`);
  }
  const typed = zone.trim();
  const spelt = spellingOf(typed);
  if (!spelt) throw notAZone(zone);
  return {
    period,
    // A doubtful one stays as typed, for `checkNewZone` to refuse unless its sequence exists.
    zone: spelt === "UTC" || isAreaAndCity(typed) ? spelt : typed,
    ...(yearStarts !== "01-01" && { yearStarts }),
    ...(dayStarts !== "00:00" && { dayStarts }),
  };
}

/** `Intl` takes BST for Bangladesh and Etc/GMT+9 for nine hours behind, and only some versions take +09:00. */
export function checkNewZone({ zone }: Calendar): void {
  if (zone !== "UTC" && !isAreaAndCity(zone)) throw notAZone(zone);
}

/** The zone's one name in this version of Node, or nothing if it is unknown here. */
export function spellingOf(timeZone: string): string | undefined {
  try {
    return new Intl.DateTimeFormat("en-US", { timeZone }).resolvedOptions().timeZone;
  } catch {
    return undefined;
  }
}

function isAreaAndCity(zone: string): boolean {
  return /^(?!Etc\/|SystemV\/)[a-z]+\/[a-z]/i.test(zone);
}

function notAZone(zone: string): Error {
  return invalidDefinition(
    `zone must be UTC or an IANA time zone of the form Area/City, such as Asia/Seoul or Europe/London; got ${quote(zone)}`,
  );
}
