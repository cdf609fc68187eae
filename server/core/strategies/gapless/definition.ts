import type { Calendar } from "../../../../client/common/calendar.js";
import { checkName } from "../../../../client/common/limits.js";
import { defineCalendar } from "../calendars.js";
import { type CountingDefinition, defineRange } from "../counting.js";

/** Its start and maximum hold in each scope and period. */
export interface GaplessDefinition extends CountingDefinition {
  readonly strategy: "gapless";
  readonly dated?: Calendar;
}

export function defineGapless(
  name: string,
  { start, max, dated }: { start?: bigint; max?: bigint; dated?: Partial<Calendar> },
): GaplessDefinition {
  checkName(name, "name");
  return {
    name,
    strategy: "gapless",
    ...defineRange({ start, max }),
    ...(dated && { dated: defineCalendar(dated) }),
  };
}
