// What a cell means. An advance or an import cannot be undone, and a scope or key that is misread gets
// a second series or number. So what could be read in two ways is refused.
import { quote } from "../../../../../client/common/errors.js";
import { MAX_ID } from "../../../../../client/common/limits.js";
import { type Cell, lineError, type Row } from "./table.js";

const NULL = /^([(<[]?null[)>\]]?|\\N)$/i;

/** Nothing for an empty cell, or for NULL. Exporters guard what a spreadsheet would reformat. */
export function valueOf(cell: Cell | undefined): string | undefined {
  const value = cell?.text.replace(/^="(.*)"$|^'/, "$1").trim();
  return value && !NULL.test(value) ? value : undefined;
}

export function missing(name: string, row: Row, hint = ""): Error {
  return new Error(`its ${name} is missing, in ${quote(row.raw.trim())}${hint}`);
}

/** A scope or a key. Quotes settle every doubt: what is in them is taken to the letter. */
export function literalOf(name: "scope" | "key", row: Row, delimiter: string): string {
  const cell = row.cell(name);
  const emptyScope = name === "scope" ? '. For the empty scope, write ""' : "";
  if (!cell || (cell.text === "" && !cell.quoted)) throw missing(name, row, emptyScope);
  const { text, quoted } = cell;
  const unclear = (doubt: string, cure = "") =>
    new Error(
      `the ${name} ${text} is unclear: ${doubt}. If it is meant to the letter, put it in quotes${cure}`,
    );
  const guarded = /^="(.*)"$/s.exec(text)?.[1];
  if (quoted || guarded !== undefined) return guarded ?? text;
  if (NULL.test(text)) throw unclear("that is how exports show a missing value", emptyScope);
  if (delimiter === "\t" && text.includes("\\\\")) {
    throw unclear("mysql and COPY write one backslash as two", ". Otherwise export it as CSV");
  }
  if (/^'([-=+@\d']|.*'$)/s.test(text)) throw unclear("an export may have added the apostrophe");
  if (/^\d([.,]\d+)?E\+\d+$/.test(text)) {
    throw unclear("a spreadsheet has rounded it", ". Otherwise export its column as text");
  }
  // Beside no key, a scope that has lost its spaces shows as a near miss of the ledger's.
  if (cell.lostSpaces && row.cell("key")) throw unclear("it has spaces around it");
  return text;
}

/**
 * Nothing, unless it is a whole number in one reading only. Where a semicolon separates cells, the
 * comma is the decimal point, and a dot groups digits.
 */
export function wholeNumberOf(text: string, delimiter: string): bigint | undefined {
  const whole = text.replace(/^\+|[.,]00?$/g, "");
  const [, mark, more] = /^[1-9]\d{0,2}([,._'’\s])\d{3}((?:\1\d{3})*)$/.exec(whole) ?? [];
  const isFraction = mark === (delimiter === ";" ? "," : ".") && !more;
  if (!/^\d+$/.test(whole) && (!mark || isFraction)) return undefined;
  const number = BigInt(whole.replace(/\D/g, ""));
  return number <= MAX_ID ? number : undefined;
}

/** A moment needs its zone. Postgres writes an offset with no minutes. */
export function instantOf(name: string, text: string): Date {
  const [, day, time, zone] =
    /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[-+]\d\d(?::?\d\d)?)$/.exec(text) ??
    [];
  const instant = new Date(`${day}T${time}${zone?.length === 3 ? `${zone}:00` : zone}`);
  if (instant.getTime() > 0) return instant;
  throw new Error(
    `${name} must be a time with its zone, such as 2026-03-31T09:30:00Z; got ${quote(text)}`,
  );
}

/** What is left of a scope after a spreadsheet or a person has been at it. */
const likenessOf = (scope: string) =>
  scope
    .normalize("NFKC")
    .replace(/\s+/g, " ")
    .trim()
    .toLowerCase()
    .replace(/^\+?0*(?=\d+$)/, "");

/** Where a file first has a scope. */
export interface Sighting {
  readonly line: number;
  readonly quoted: boolean;
}

/**
 * Throws for a scope that is nearly one of the ledger's: left alone, the real one would start again
 * at 1. If it is in quotes, it gives a note instead.
 */
export function checkNearMisses(
  inFile: ReadonlyMap<string, Sighting>,
  inLedger: ReadonlySet<string>,
): string[] {
  const absent = new Map<string, string>();
  for (const scope of inLedger) if (!inFile.has(scope)) absent.set(likenessOf(scope), scope);
  return [...inFile].flatMap(([scope, { line, quoted }]) => {
    const meant = inLedger.has(scope) ? undefined : absent.get(likenessOf(scope));
    if (meant === undefined) return [];
    const miss = `the scope ${quote(scope)} is new, and a near miss of the ledger's ${quote(meant)}`;
    if (quoted) return [`--file, line ${line}: ${miss}`];
    throw lineError(line, `${miss}. Write the one that is meant, in quotes`);
  });
}
