// Finds the heading and the rows of a table, as databases and spreadsheets export it.
import { CsvError, parse } from "csv-parse/sync";
import { messageOf, quote } from "../../../../../client/common/errors.js";
import { readText } from "../../../input/text-file.js";
import { UsageError } from "../../../input/usage.js";
import { grouped, showProgress } from "../../../output/output.js";

/** A file is held in memory whole, since its rows may come in any order. */
const MAX_BYTES = 256 * 2 ** 20;
const MAX_ROWS = 2_000_000;
const MAX_TITLE_LINES = 20;
const DELIMITERS = [",", ";", "\t", "|", "│", "║"];
/** An empty cell, or part of a printed table's rule. */
const BLANK = /^[-+:=─-╿]{3,}$|^$/;
const COMMENT = /^(#|```)/;
/** What psql and mysql print below a table, in any language. */
const FOOTER =
  /^(\(\d+ ?[\p{L} ]+\)|\d+ rows? in set( \([\d.,]+ sec\))?|\p{L}+ ?: [\d.,]+ ms( \([\d:.,]+\))?)[,;\s]*$/u;

export interface Cell {
  /** Without its quotes, and without the spaces outside them. */
  readonly text: string;
  readonly quoted: boolean;
  /** It had spaces around it, in a table that is not padded. */
  readonly lostSpaces: boolean;
}

export interface Columns {
  /** The heading has one name of each of these lists. */
  readonly needed: readonly (readonly string[])[];
  readonly optional: readonly string[];
}

const csvOptions = (delimiter: string) => ({
  delimiter,
  trim: true,
  relax_quotes: true,
  relax_column_count: true,
});

/** `first_number` and `First Number` are `firstNumber`. */
const nameOf = (heading: string) => heading.replace(/^#|[\s_]/g, "").toLowerCase();

export const lineError = (line: number, why: string, cause?: unknown) =>
  new UsageError(`--file, line ${line}: ${why}`, { cause });

export interface Row {
  readonly line: number;
  readonly raw: string;
  /** Nothing if the table has no such column, or the row ends before it. */
  cell(name: string): Cell | undefined;
}

export class Table {
  readonly delimiter: string;
  /** The headings of the columns that nobody asked for. */
  readonly skipped: string[];
  readonly #indexes = new Map<string, number>();
  /** Whether spaces stand beside the heading's separators. */
  readonly #isPadded: boolean;
  readonly #names: string[];
  readonly #headingLine: number;
  /** From the heading on. */
  readonly #text: string;

  constructor(path: string, columns: Columns) {
    const text = readText("--file", path, MAX_BYTES).replace(/\r\n?/g, "\n");
    const { line, start, raw, delimiter, headings } = headingOf(text, columns);
    this.delimiter = delimiter;
    this.#isPadded = raw.includes(`${delimiter} `) || raw.includes(` ${delimiter}`);
    this.#names = headings.map(nameOf);
    this.#headingLine = line;
    this.#text = text.slice(start);
    for (const name of [...columns.needed.flat(), ...columns.optional]) {
      const at = this.#names.indexOf(nameOf(name));
      if (at !== this.#names.lastIndexOf(nameOf(name))) {
        throw lineError(line, `the header needs exactly one column "${name}"`);
      }
      if (at >= 0) this.#indexes.set(name, at);
    }
    const used = new Set(this.#indexes.values());
    this.skipped = headings.filter((heading, at) => heading && !used.has(at));
  }

  has(name: string): boolean {
    return this.#indexes.has(name);
  }

  /** An error of `take` gets the row's line. */
  eachRow(take: (row: Row) => void): void {
    const { delimiter } = this;
    // A heading may end in separators, as the rows then do.
    const width = this.#names.findLastIndex(Boolean) + 1;
    // csv-parse tells whether a cell had quotes only to `cast`, which makes it five times as slow.
    const asWritten = new RegExp(`(?:[^\\S\\t]*"(?:[^"]|"")*")?[^${delimiter}]*`, "y");
    // A row may span lines, and is named by its first.
    let [line, rows] = [this.#headingLine, 0];
    const onRecord = (parsed: { record: string[]; raw: string }, info: { lines: number }) => {
      const raw = parsed.raw.replace(/\n$/, "");
      asWritten.lastIndex = 0;
      const cells = parsed.record.map((text): Cell => {
        const written = asWritten.exec(raw)?.[0] ?? text;
        asWritten.lastIndex++;
        const quoted = written.trimStart().startsWith('"');
        return { text, quoted, lostSpaces: !quoted && !this.#isPadded && written !== text };
      });
      // Only CSV is sure to pair its quotes. In other tables, two stray ones would swallow the rows between.
      const hasRows = ({ text }: Cell) => text.includes("\n") && text.includes(delimiter);
      if (!",;".includes(delimiter) && cells.some(hasRows))
        throw new Error(
          "a quote in it runs on over other rows. Take it out, or export the table as CSV",
        );
      if (this.#isData(cells, raw)) {
        if (cells.some(({ text }, at) => at >= width && text)) {
          throw new Error(
            `it has more cells than the header. Put quotes around one that holds ${quote(delimiter)}`,
          );
        }
        if (++rows > MAX_ROWS) {
          throw new Error(
            `a file has at most ${grouped(MAX_ROWS)} rows. Split it by scope or date`,
          );
        }
        take({ line, raw, cell: (name) => cells[this.#indexes.get(name) ?? cells.length] });
        showProgress("Rows read", rows);
      }
      line = this.#headingLine + info.lines;
      return null;
    };
    try {
      // The library's types do not know what `raw` does to a record.
      parse(this.#text, { ...csvOptions(delimiter), raw: true, on_record: onRecord as never });
    } catch (cause) {
      const why = cause instanceof CsvError ? "its quotes do not pair up" : messageOf(cause);
      throw lineError(line, why, cause);
    }
  }

  #isData(cells: Cell[], raw: string): boolean {
    const [first, second] = cells.filter(({ text }) => !BLANK.test(text));
    if (!first || (!second && COMMENT.test(first.text)) || FOOTER.test(raw.trim())) return false;
    return !cells.every(({ text }, at) => nameOf(text) === (this.#names[at] ?? ""));
  }
}

/** The heading tells the separator too. What stands above it is a title. */
function headingOf(text: string, { needed }: Columns) {
  let start = 0;
  for (const [at, raw] of text.split("\n", MAX_TITLE_LINES + 1).entries()) {
    for (const delimiter of DELIMITERS) {
      const options = { ...csvOptions(delimiter), skip_records_with_error: true };
      const headings = parse(raw, options)[0] ?? [];
      const names = headings.map(nameOf);
      if (needed.every((choice) => choice.some((name) => names.includes(name)))) {
        return { line: at + 1, start, raw, delimiter, headings };
      }
    }
    start += raw.length + 1;
  }
  throw new UsageError(
    "--file: no header was found in its first lines. Above the rows, put a line that names the " +
      `columns ${needed.map((choice) => choice.join(" or ")).join(", and ")}. If it has other names, rename them, as in "id AS key"`,
  );
}
