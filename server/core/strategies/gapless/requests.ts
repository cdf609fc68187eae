// Checking what callers ask of a gapless sequence, and finding its period.
import { type Calendar, periodOn } from "../../../../client/common/calendar.js";
import { quote, TicketdError } from "../../../../client/common/errors.js";
import { checkKey, checkScope, MAX_ID } from "../../../../client/common/limits.js";
import { comparePlaces, type Entry, type Place } from "../../protocol/ledger.js";
import { asTicketdError } from "../../serving/sequence-issuer.js";
import type { GaplessDefinition } from "./definition.js";
import type { AdvanceRow, Imported, ImportRow } from "./numbers.js";
import type { Advance, Import } from "./tasks.js";
import type { Day } from "./today.js";

const ANY_YEAR: Calendar = { period: "year", zone: "UTC" };
/** The year 10000, which a timestamp of the API cannot hold. */
const END_OF_TIME_MS = 253_402_300_800_000;

const invalid = (message: string) => new TicketdError("INVALID_ARGUMENT", message);

/** The period of a document with this date. The limits keep a template's `{yy}` from meaning two years. */
export function periodOfDocument({ dated }: GaplessDefinition, date: string): string {
  const { firstDay } = periodOn(dated ?? ANY_YEAR, date);
  if (/^20/.test(firstDay) && /^20/.test(date)) return dated ? firstDay : "";
  throw invalid(`date must be from 2000 to 2099, and so must its period's start; got ${date}`);
}

/** The period that a call chooses with a date. Nothing if there is no date. */
export function periodOfDate(
  definition: GaplessDefinition,
  date: string | undefined,
): string | undefined {
  if (!date) return undefined;
  if (definition.dated) return periodOfDocument(definition, date);
  throw invalid(
    `sequence "${definition.name}" is not dated, so it has no period for a date to choose; got ${quote(date)}`,
  );
}

/** Throws at the first bad row. A scope may be advanced to its maximum: it may have been full elsewhere. */
export function checkAdvances(
  rows: readonly AdvanceRow[],
  definition: GaplessDefinition,
  today: () => Day,
): Advance[] {
  return rows.map(({ scope, past, date }, at) => {
    try {
      checkScope(scope);
      if (past < 0n || past > definition.max)
        throw invalid(
          `past must be from 0 to the sequence's maximum, ${definition.max}; got ${past}`,
        );
      const period = periodOfDate(definition, date) ?? today().period;
      return { type: "advance", scope, past, period };
    } catch (cause) {
      const { reason, message } = asTicketdError(cause);
      throw new TicketdError(reason, `row ${at + 1}: ${message}`);
    }
  });
}

/** Puts the good rows in the ledger's order. `defaults` are for one that does not say when or by whom. */
export function checkImports(
  rows: readonly ImportRow[],
  definition: GaplessDefinition,
  defaults: Pick<Entry, "atMs" | "caller">,
): { checked: (Import & { row: number })[]; refused: Imported["refused"] } {
  const { name, start, max, dated } = definition;
  // Reading a date is slow, and rows share them.
  const periods = new Map<string, string>();
  const periodOf = (date: string) => {
    if (!periods.has(date)) periods.set(date, periodOfDocument(definition, date));
    return periods.get(date) ?? "";
  };
  const importOf = (row: ImportRow): Import => {
    const { kind = "assigned", scope, key, number, first = number, date } = row;
    const { atMs = defaults.atMs, caller = defaults.caller } = row;
    checkScope(scope);
    if (row.caller) checkKey(caller, "caller");
    if (kind === "assigned") checkKey(key);
    else if (key) throw invalid(`a run that is ${kind} has no key; got ${quote(key)}`);
    if (number < start || number > max)
      throw invalid(
        `number must be from the start, ${start}, to the maximum, ${max}; got ${number}`,
      );
    if (key ? first !== number : first < start || first > number)
      throw invalid(
        `the first number must be ${key ? "" : `from ${start} to `}${number}; got ${first}`,
      );
    if (!Number.isInteger(atMs) || atMs < 0 || atMs >= END_OF_TIME_MS)
      throw invalid("the time of an entry must be from 1970 to 9999");
    if (dated && !date && !row.period)
      throw invalid(`sequence "${name}" is dated, so each row needs a date or a period`);
    if (!dated) periodOfDate(definition, row.period);
    const [period = "", other = period] = [date, row.period].flatMap((day) =>
      day ? periodOf(day) : [],
    );
    if (other !== period) throw invalid(`the date ${date} is not in the period of ${row.period}`);
    const entry: Entry = {
      ...{ kind, scope, period, first, number, key, atMs, caller },
      ...(key && { imported: true }),
      ...(key && date && { date }),
    };
    return { type: "import", scope, period, entry };
  };
  const refused: Imported["refused"] = [];
  const checked = rows.flatMap((given, row) => {
    try {
      return { ...importOf(given), row };
    } catch (cause) {
      refused.push({ row, error: asTicketdError(cause) });
      return [];
    }
  });
  return { checked: checked.sort((a, b) => comparePlaces(a.entry, b.entry)), refused };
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
