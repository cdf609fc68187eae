// Checking what callers ask of a gapless sequence, and finding its period.
import { periodOn } from "../../../../client/common/calendar.js";
import { quote, TicketdError } from "../../../../client/common/errors.js";
import { MAX_ID } from "../../../../client/common/limits.js";
import type { Place } from "../../protocol/ledger.js";
import type { GaplessDefinition } from "./definition.js";

const invalid = (message: string) => new TicketdError("INVALID_ARGUMENT", message);

/** Nothing if there is no date. The limits keep a template's `{yy}` from meaning two years. */
export function periodOfDate(
  { name, dated }: GaplessDefinition,
  date: string | undefined,
): string | undefined {
  if (!date) return undefined;
  if (!dated)
    throw invalid(`sequence "${name}" is not dated, so it takes no date; got ${quote(date)}`);
  const { firstDay } = periodOn(dated, date);
  if (/^20/.test(firstDay) && /^20/.test(date)) return firstDay;
  throw invalid(`date must be from 2000 to 2099, and so must its period's start; got ${date}`);
}

/** A place comes from a page token, which a caller may have made up or kept from another query. */
export function checkPlace(place: Place, scope: string | undefined, period: string | undefined) {
  const isWellFormed =
    /^(\d{4}-\d\d-\d\d)?$/.test(place.period) && place.number >= 0n && place.number <= MAX_ID;
  const fits = place.scope === (scope ?? place.scope) && place.period === (period ?? place.period);
  if (isWellFormed && fits) return;
  throw invalid(
    "the page token is not from a list of this scope and date. Start again without one",
  );
}
