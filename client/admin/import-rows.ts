// Checks the rows of an import against each other. A server does so for a request, and the client
// for a whole list. The ledger then checks them against itself.
import type { ImportedNumber, Sequence } from "../../proto/index.js";
import { periodOf } from "../codec/template/periods.js";
import { datedOf } from "../codec/template/spec.js";
import { quote, TicketdError } from "../common/errors.js";
import { checkKey, checkScope, MAX_ID } from "../common/limits.js";
import { nameOf } from "./ledger-guards.js";

/** `at` is its index in the list as it was given, and `period` is that period's first day. */
export type ImportRow = ImportedNumber & { readonly at: number; readonly scope: string };

const invalid = (message: string) => new TicketdError("INVALID_ARGUMENT", message);

/** Does `check` for one row of a list, and has its error name that row. */
export function inRow<T>(at: number, check: () => T): T {
  try {
    return check();
  } catch (error) {
    const { reason, message } = error as TicketdError;
    throw new TicketdError(reason, `row ${at + 1}: ${message}`);
  }
}

/** Makes an error that names one of `rows` name its place in the list as it was given. */
export function renumbered(error: unknown, rows: readonly { at: number }[]): unknown {
  if (!(error instanceof TicketdError)) return error;
  const message = error.message.replace(
    /^row (\d+)/,
    (_, row) => `row ${(rows[Number(row) - 1]?.at ?? 0) + 1}`,
  );
  return new TicketdError(error.reason, message, error);
}

/** Gives the first day of a day's period, or nothing if the sequence is not dated. */
export function periodFinder({ gapless }: Sequence): (day: string) => string | undefined {
  const dated = datedOf(gapless);
  const found = new Map<string, string>();
  return (day) => {
    const first = found.get(day) ?? periodOf(day, dated);
    if (first === undefined || !day.startsWith("20")) {
      throw invalid(`a date is a day from 2000 to 2099, such as 2026-03-31; got ${quote(day)}`);
    }
    found.set(day, first);
    return dated && first;
  };
}

interface Placed {
  readonly scope: string;
  readonly period?: string | undefined;
  readonly number: bigint;
}

export function inLedgerOrder(a: Placed, b: Placed): number {
  if (a.scope !== b.scope) return a.scope < b.scope ? -1 : 1;
  if (a.period !== b.period) return (a.period ?? "") < (b.period ?? "") ? -1 : 1;
  return a.number < b.number ? -1 : Number(a.number > b.number);
}

/** The rows by scope, period and number, each once. */
export function importRowsOf(sequence: Sequence, entries: readonly ImportedNumber[]): ImportRow[] {
  const check = rowChecker(sequence);
  const sorted = entries
    .map((entry, at) => inRow(at, () => ({ ...entry, at, ...check(entry) })))
    .sort(inLedgerOrder);
  const byKey = new Map<string, ImportRow>();
  return sorted.filter((row, at) => {
    const before = sorted[at - 1];
    if (before?.scope !== row.scope) byKey.clear();
    else if (before.period === row.period && (row.firstNumber ?? row.number) <= before.number) {
      const isSame = (["key", "number", "firstNumber", "date"] as const).every(
        (field) => row[field] === before[field],
      );
      if (isSame) return false;
      throw clash(row, before);
    }
    if (!row.key) return true;
    const other = byKey.get(row.key);
    if (other) throw clash(row, other);
    byKey.set(row.key, row);
    return true;
  });
}

function rowChecker(sequence: Sequence) {
  const { start = 1n, max = MAX_ID, dated } = sequence.gapless ?? {};
  const periodOn = periodFinder(sequence);
  const showsDate = sequence.template?.includes("{doc_");
  return (entry: ImportedNumber) => {
    const { scope = "", key, number, firstNumber, lost, date, period: day, assignedAt } = entry;
    checkScope(scope);
    if (entry.caller) checkScope(entry.caller, "caller");
    if (assignedAt && !(assignedAt.getTime() > 0 && assignedAt.getUTCFullYear() < 10_000)) {
      throw invalid("its time must be from 1970 to 9999");
    }
    if (firstNumber === undefined && !lost) checkKey(key);
    else if (key || date) throw invalid("a run of numbers has no key and no date");
    const first = firstNumber ?? number;
    if (first < start || first > number || number > max) {
      const got = first === number ? number : `${first} to ${number}`;
      throw invalid(`the sequence's numbers are from ${start} to ${max}; got ${got}`);
    }
    const [ofDate, ofDay] = [date && periodOn(date), day && periodOn(day)];
    const period = ofDate || ofDay || undefined;
    if (dated && !period) throw invalid("the sequence is dated, so give a date or a period");
    if (day && !dated) throw invalid("the sequence is not dated, so it has no periods");
    if (ofDay && ofDay !== period) throw invalid(`${date} is not in the period from ${ofDay}`);
    if (key && !date && showsDate) throw invalid("the template shows a date, so give one");
    return { scope, period };
  };
}

function clash(...rows: [ImportRow, ImportRow]): TicketdError {
  const [other, row] = rows[0].at < rows[1].at ? rows : [rows[1], rows[0]];
  const said = ({ key, firstNumber, number, date, period }: ImportRow) =>
    (key ? `key ${quote(key)} has number ${number}` : `${firstNumber} to ${number} have no key`) +
    ((date ?? period) ? ` of ${date ?? period}` : "");
  return new TicketdError(
    "KEY_REUSED",
    `row ${row.at + 1}: in ${nameOf({ scope: row.scope })}, ${said(row)}, ` +
      `but ${said(other)} in row ${other.at + 1}`,
  );
}
