import type { Calendar } from "../../../../client/common/calendar.js";
import { checkName } from "../../../../client/common/limits.js";
import { invalidDefinition } from "../../protocol/definition.js";
import { checkNewZone, defineCalendar } from "../calendars.js";
import { type CountingDefinition, defineRange } from "../counting.js";

/** Its start and maximum hold in each scope and period. */
export interface GaplessDefinition extends CountingDefinition {
  readonly strategy: "gapless";
  readonly dated?: Calendar;
  /** Where it is not dated, the zone of a document that brings no date. Absent for UTC. */
  readonly zone?: string;
}

interface GaplessOptions {
  readonly start?: bigint;
  readonly max?: bigint;
  readonly dated?: Partial<Calendar>;
  readonly zone?: string;
}

export function defineGapless(
  name: string,
  { start, max, dated, zone }: GaplessOptions,
): GaplessDefinition {
  checkName(name, "name");
  if (dated && zone !== undefined)
    throw invalidDefinition("a dated sequence has its zone in `dated`, and takes no second one");
  const days = defineCalendar({ period: "day", zone });
  checkNewZone(days);
  return {
    name,
    strategy: "gapless",
    ...defineRange({ start, max }),
    ...(dated && { dated: defineCalendar(dated) }),
    ...(days.zone !== "UTC" && { zone: days.zone }),
  };
}
