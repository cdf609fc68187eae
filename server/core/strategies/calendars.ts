// What the dated strategies share: the calendar in a definition.
import type { Calendar } from "../../../client/common/calendar.js";
import { quote } from "../../../client/common/errors.js";
import { invalidDefinition } from "../protocol/definition.js";

export function defineCalendar({ period, zone = "UTC" }: Partial<Calendar>): Calendar {
  if (!period) throw invalidDefinition("a dated sequence needs a period: day, month or year");
  try {
    const format = new Intl.DateTimeFormat("en-US", { timeZone: zone.trim() });
    return { period, zone: format.resolvedOptions().timeZone };
  } catch {
    throw invalidDefinition(
      `zone must be an IANA time zone, such as Asia/Seoul or UTC; got ${quote(zone)}`,
    );
  }
}
