// A document's own date, as texts show it. A text may show only a part, which is written as in
// ISO 8601-2: "2026", "2026-03", or "XXXX-03-09" where what it lacks comes first.
import { quote, TicketdError } from "../../common/errors.js";
import { type Dated, type DateFields, fieldsOf, periodOf } from "./periods.js";

export const DOC_TOKENS = ["doc_yyyy", "doc_yy", "doc_mm", "doc_dd"] as const;
export type DocToken = (typeof DOC_TOKENS)[number];
export type Fields = Partial<DateFields & Record<DocToken, string>>;

/** What a text, or a call, says of its document. */
export interface Dates {
  readonly period: string | undefined;
  readonly date: string;
}

const PARTIAL_DATE = /^(?:(\d{4})|XXXX)(?:-(?:(\d\d)|XX)(?:-(\d\d))?)?$/;

function docFieldsOf(date: string): Fields {
  const [, doc_yyyy, doc_mm, doc_dd] = PARTIAL_DATE.exec(date) ?? [];
  return { doc_yyyy, doc_yy: doc_yyyy?.slice(2), doc_mm, doc_dd };
}

/** Nothing, unless some day has all these fields, and they leave no doubt of its period. */
export function datesShown(shown: Fields, dated: Dated | undefined): Dates | undefined {
  const month = shown.doc_mm ?? (dated?.period === "year" ? undefined : shown.mm);
  const day = shown.doc_dd ?? (dated?.period === "day" ? shown.dd : undefined);
  const years = yearsNear(shown);
  // Where a part is not shown, its extremes reach every year and period that the others would.
  // Where the year is not, a leap year has every day.
  const days = (years ?? [2000]).flatMap((year) =>
    (month ? [month] : ["01", "12"]).flatMap((mm) =>
      (day ? [day] : ["01", "28", "29", "30", "31"]).map((dd) => `${year}-${mm}-${dd}`),
    ),
  );
  const [first, ...others] = days.flatMap((date) => {
    const period = periodOf(date, dated);
    if (!period) return [];
    const own: Fields = { ...(dated && fieldsOf(period, dated)), ...docFieldsOf(date) };
    const fits = Object.entries<string | undefined>(shown).every(
      ([name, value]) => value === undefined || value === own[name as keyof Fields],
    );
    return fits ? [{ year: date.slice(0, 4), period: dated && period }] : [];
  });
  if (!first || (dated && !years) || others.some(({ period }) => period !== first.period)) {
    return undefined;
  }
  const year = years && others.every((other) => other.year === first.year) ? first.year : "XXXX";
  const date = [year, month ?? "XX", day ?? "XX"].join("-").replace(/(-XX)+$/, "");
  return { period: first.period, date };
}

/** The years that the document can be of, if any field shows one. */
function yearsNear({ doc_yyyy, doc_yy, yyyy, yy, yyyy_end, yy_end }: Fields): number[] | undefined {
  if (doc_yyyy) return [Number(doc_yyyy)];
  const digits = doc_yy ?? yyyy ?? yy ?? yyyy_end ?? yy_end;
  if (digits === undefined) return undefined;
  const year = 2000 + (Number(digits) % 100);
  // The last year from 04-01, say, ends in 2100.
  const near = doc_yy ? [year] : [year - 1, year, year + 1];
  return year === 2000 ? [...near, 2099, 2100] : near;
}

/** The period and the fields of a document that is to be formatted. It throws if any of `needed` is unknown. */
export function datesGiven(
  { period, date = "" }: { period?: string; date?: string },
  needed: readonly DocToken[],
  dated: Dated | undefined,
): { period: string | undefined; fields: Fields } {
  const fields = docFieldsOf(date);
  const ofPeriod = dated && period ? fieldsOf(period, dated) : {};
  const dates =
    needed.every((name) => fields[name]) && datesShown({ ...fields, ...ofPeriod }, dated);
  if (dates) return { period: dates.period, fields };
  throw new TicketdError(
    "INVALID_ARGUMENT",
    "the template shows the document's date, so date must be a day, such as 2026-03-31, " +
      `${period ? `in the period of ${period}` : "from 2000 to 2099"}; got ${date ? quote(date) : "none"}`,
  );
}
