// Each scope's last number, from a CSV file as people export it. A scope that is misread would start
// again at 1, and an advance cannot be undone, so what could be read in two ways is refused.
import { CsvError, parse } from "csv-parse/sync";
import { messageOf, quote } from "../../../../client/common/errors.js";
import { checkScope, MAX_ID } from "../../../../client/common/limits.js";
import type { NumberAdvance } from "../../../../proto/index.js";
import { readText } from "../../input/text-file.js";
import { UsageError } from "../../input/usage.js";

/** Room for a million scopes with long names. */
const MAX_BYTES = 64 * 2 ** 20;
const MAX_TITLE_LINES = 20;
const DELIMITERS = [",", ";", "\t", "|"];
/** A comment, a fence, or the count under psql's table. */
const REMARK = /^(#.*|```|\(\d+ rows?\))$/;
/** An empty cell, or part of a printed table's rule. */
const BLANK = /^[-+:=]{3,}$|^$/;
const TOTAL = /^(grand )?(total|sum)s?:?$/i;

/** Null for one with nothing in it, not even quotes: that is how Postgres exports NULL. */
type Cell = string | null;

interface Header {
  /** Counted from 1. */
  readonly line: number;
  /** Where that line starts in the text. */
  readonly start: number;
  readonly delimiter: string;
  readonly names: readonly string[];
}

/** `lines` has the line of each advance. */
export function readAdvances(
  path: string,
  { dated }: { dated: boolean },
): { advances: NumberAdvance[]; lines: number[] } {
  const text = readText("--file", path, MAX_BYTES).replace(/\r\n?/g, "\n");
  const header = headerOf(text, dated ? ["scope", "past", "date"] : ["scope", "past"]);
  const [advances, lines] = [[] as NumberAdvance[], [] as number[]];
  let [line, sum] = [header.line - 1, 0n];
  const take = (cells: Cell[], { lines: end }: { lines: number }) => {
    // A record may span lines, and is named by its first.
    const first = line + 1;
    const advance = isData(cells, header) ? advanceOf(cells, header, { dated, sum }) : undefined;
    line = header.line - 1 + end;
    if (!advance) return null;
    sum += advance.past;
    advances.push(advance);
    lines.push(first);
    return null;
  };
  try {
    parse(text.slice(header.start), {
      ...csvOptions(header.delimiter),
      cast: (value, { quoting }) => (value === "" && !quoting ? null : value),
      on_record: take,
    });
  } catch (cause) {
    const why = cause instanceof CsvError ? "its quotes do not pair up" : messageOf(cause);
    throw new UsageError(`--file, line ${line + 1}: ${why}`, { cause });
  }
  if (advances.length === 0) throw new UsageError(`--file: ${path} has no row below its header`);
  return { advances, lines };
}

function csvOptions(delimiter: string) {
  return { delimiter, trim: true, relax_quotes: true, relax_column_count: true };
}

const nameOf = (cell: Cell) => (cell ?? "").replace(/^#/, "").trim().toLowerCase();

/** The header tells the separator too. What stands above it is a title. */
function headerOf(text: string, needed: string[]): Header {
  let start = 0;
  for (const [at, line] of text.split("\n", MAX_TITLE_LINES + 1).entries()) {
    for (const delimiter of DELIMITERS) {
      const options = { ...csvOptions(delimiter), skip_records_with_error: true };
      const names = (parse(line, options)[0] ?? []).map(nameOf);
      if (!names.includes("scope") || !names.includes("past")) continue;
      const wrong = needed.find((name) => names.filter((other) => other === name).length !== 1);
      if (!wrong) return { line: at + 1, start, delimiter, names };
      throw new UsageError(
        `--file, line ${at + 1}: the header needs exactly one column "${wrong}"`,
      );
    }
    start += line.length + 1;
  }
  throw new UsageError(
    `--file: no header was found in its first lines. Put this line above the rows: ${needed.join()}`,
  );
}

function isData(cells: Cell[], { names }: Header): boolean {
  const filled = cells.filter((cell) => !BLANK.test(cell ?? ""));
  if (filled.length === 0 || (filled.length === 1 && REMARK.test(cells[0] ?? ""))) return false;
  return !cells.every((cell, at) => nameOf(cell) === (names[at] ?? ""));
}

/** Undefined for a row with the total, which is `sum`. */
function advanceOf(
  cells: Cell[],
  { names, delimiter }: Header,
  { dated, sum }: { dated: boolean; sum: bigint },
): NumberAdvance | undefined {
  // A header may end in separators, as the rows then do.
  const width = names.findLastIndex(Boolean) + 1;
  if (cells.slice(width).some(Boolean)) {
    throw new Error(
      `it has more cells than the header. Put quotes around one that holds ${quote(delimiter)}`,
    );
  }
  const cell = (name: string) => {
    const value = cells[names.indexOf(name)];
    // Exporters guard what a spreadsheet would take for a number or a formula.
    if (typeof value === "string") return value.replace(/^="(.*)"$|^'(?=[-+=@])/, "$1");
    const hint = name === "scope" ? '. For the empty scope, write ""' : "";
    throw new Error(`its ${name} is missing${hint}`);
  };
  const [scope, past] = [scopeOf(cell("scope")), pastOf(cell("past").trim(), delimiter)];
  if (TOTAL.test(scope) && past === sum) return undefined;
  return dated ? { scope, past, date: dateOf(cell("date").trim()) } : { scope, past };
}

function scopeOf(scope: string): string {
  if (scope.includes("\uFFFD")) {
    throw new Error(`the scope ${quote(scope)} is not UTF-8. Save the file as "CSV UTF-8"`);
  }
  if (/^\d([.,]\d+)?E\+\d+$/.test(scope)) {
    throw new Error(
      `a spreadsheet has rounded the scope ${quote(scope)}. Export its column as text`,
    );
  }
  checkScope(scope);
  return scope;
}

/** Where a semicolon separates cells, the comma is the decimal point, and a dot groups digits. */
function pastOf(text: string, delimiter: string): bigint {
  const whole = text.replace(/^['+]|[.,]00?$/g, "");
  const [, mark, more] = /^[1-9]\d{0,2}([,._'’\s])\d{3}((?:\1\d{3})*)$/.exec(whole) ?? [];
  const isFraction = mark === (delimiter === ";" ? "," : ".") && !more;
  if (/^\d+$/.test(whole) || (mark && !isFraction)) {
    const past = BigInt(whole.replace(/\D/g, ""));
    if (past <= MAX_ID) return past;
  }
  throw new Error(`past must be a whole number in plain digits, such as 1041; got ${quote(text)}`);
}

function dateOf(text: string): string {
  // Any time but midnight could belong to another day in the sequence's zone.
  const [, a = "", mark, b = "", c = ""] =
    /^'?(\d+)([-/.])(\d\d?)\2(\d+)(?:[T ]0?0:00(?::00(?:\.0+)?)?)?$/.exec(text) ?? [];
  const iso = (...parts: string[]) => parts.map((part) => part.padStart(2, "0")).join("-");
  if (a.length === 4) return iso(a, b, c);
  if (c.length === 4 && (mark === "." || Number(a) > 12 || a === b)) return iso(c, b, a);
  if (c.length === 4 && Number(b) > 12) return iso(c, a, b);
  const why = c.length === 4 ? ", which could have the day or the month first" : "";
  throw new Error(`date must have the form 2026-03-31; got ${quote(text)}${why}`);
}
