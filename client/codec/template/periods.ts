// Periods as texts show them. A period goes by its first day, such as "2026-04-01".

export interface Dated {
  readonly period: "day" | "month" | "year";
  /** By year: the first day, such as "04-01". */
  readonly yearStarts?: string;
}

/** What decides the day of a moment. */
export interface DayRule {
  readonly zone?: string;
  /** HH:MM. */
  readonly dayStarts?: string;
}

export const DATE_TOKENS = ["yyyy", "yy", "yyyy_end", "yy_end", "mm", "dd"] as const;
export type DateToken = (typeof DATE_TOKENS)[number];
export type DateFields = Record<DateToken, string>;

/** Within one century, two digits tell the years apart. */
const DATE = /^20\d\d-\d\d-\d\d$/;

/** The period that holds a day. Nothing if there is no such day, or it starts outside 2000 to 2099. */
export function periodOf(day: string, dated?: Dated): string | undefined {
  const { period, yearStarts = "01-01" } = dated ?? { period: "day" };
  // Date.parse would roll 30 February over into March.
  if (new Date(Date.parse(day) || 0).toISOString().slice(0, 10) !== day) return undefined;
  const year = Number(day.slice(0, 4)) - Number(day.slice(5) < yearStarts);
  const first = { day, month: `${day.slice(0, 7)}-01`, year: `${year}-${yearStarts}` }[period];
  return DATE.test(first) ? first : undefined;
}

/** By the wall clock. It spares the client the servers' calendar, and so its dependency on Temporal. */
export function today({ zone, dayStarts = "00:00" }: DayRule): string {
  // Swedish dates and times are those of ISO 8601.
  const local = new Date().toLocaleString("sv-SE", { timeZone: zone || "UTC" });
  const sinceDayStartMs = Date.parse(`1970-01-01T${dayStarts}Z`);
  const shiftedMs = Date.parse(`${local.replace(" ", "T")}Z`) - sinceDayStartMs;
  return new Date(shiftedMs).toISOString().slice(0, 10);
}

/** 1 if a period ends in the year after the one that it starts in. */
function yearsAcross({ period, yearStarts = "01-01" }: Dated): number {
  return Number(period === "year" && yearStarts !== "01-01");
}

export function fieldsOf(period: string, dated: Dated): DateFields {
  const [yyyy = "", mm = "", dd = ""] = period.split("-");
  const end = String(Number(yyyy) + yearsAcross(dated));
  return { yyyy, yy: yyyy.slice(2), yyyy_end: end, yy_end: end.slice(2), mm, dd };
}

/** The period that some fields of a text name, if any. They may still contradict each other. */
export function periodFrom(fields: Partial<DateFields>, dated: Dated): string | undefined {
  const end = Number(fields.yyyy_end ?? fields.yy_end);
  const year = Number(fields.yyyy ?? fields.yy ?? end + 100 - yearsAcross(dated));
  const [firstMonth, firstDay] = (dated.yearStarts ?? "01-01").split("-");
  const { mm = firstMonth, dd = firstDay } = fields;
  return periodOf([2000 + (year % 100), mm, dd].join("-"), dated);
}

/** The digits that lead a dated ordered ID: 2026, 202612 or 20261226. */
export function prefixOf(period: string, dated: Dated): bigint {
  return BigInt(period.replaceAll("-", "").slice(0, { year: 4, month: 6, day: 8 }[dated.period]));
}

export function periodWithPrefix(prefix: bigint, dated: Dated): string | undefined {
  const day = `${prefix}0101`.replace(/^(\d{4})(\d\d)(\d\d).*/, "$1-$2-$3");
  const period = periodOf(day, dated);
  return period && prefixOf(period, dated) === prefix ? period : undefined;
}
