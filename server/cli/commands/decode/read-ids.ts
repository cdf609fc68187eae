// Finds the IDs in rows. Where two columns could hold them it asks, since a row number or a price
// decodes as well as an ID does.
import type { IdFormat } from "../../../../client/codec/formats.js";
import { messageOf, quote } from "../../../../client/common/errors.js";
import { looksLikeId } from "../../input/id-text.js";
import { type Row, RowReader } from "./rows.js";

/** Such as "id", "tweet_id", "Order ID" and "userId". */
const ID_HEADING = /^(.*[\W_])?(id|ID|Id|uuid|UUID)s?$|[a-z](Id|ID)$/;
/** No count, price or Unix time in milliseconds is this long. */
const LONG_ID_LENGTH = 15;
/** A title and a header, with room to spare. */
const MAX_HEADINGS = 5;

/** `where` is empty for an argument, and otherwise such as `line 3: `. */
export type Found = { where: string } & ({ id: string } | { problem: string } | { note: string });

interface ListOptions {
  format: IdFormat;
  /** A number, counted from 1, or a heading. */
  column?: number | string;
}

/** The IDs in a list or a table, as text, and what was wrong or was skipped on the way. */
export async function* idsInLines(
  lines: AsyncIterable<string>,
  options: ListOptions,
): AsyncGenerator<Found> {
  const [rows, ids] = [new RowReader(), new IdColumn(options)];
  let headings: Row[] = [];
  for await (const line of lines) {
    const row = rows.read(line);
    if (!row) continue;
    if (ids.takeHeading(row)) {
      headings.push(row);
      continue;
    }
    for (const heading of headings) {
      const note = `${quote(heading.fields.join(" "))} is skipped as a heading`;
      yield { where: whereIs(heading), note };
    }
    headings = [];
    yield* idsInRow(ids, row, whereIs(row));
  }
  rows.end();
  const last = headings.at(-1);
  if (last && ids.hasHeader) {
    yield { where: whereIs(last), note: "it is a header, and no row follows it" };
    return;
  }
  // Words with no row below them were no headings, and each gets its error.
  for (const row of headings) yield { where: whereIs(row), id: row.fields.join(" ") };
}

/** Each argument stands alone, and none is a heading. */
export function* idsInArguments(args: string[], options: ListOptions): Generator<Found> {
  const ids = new IdColumn(options);
  for (const arg of args) {
    const lines = arg.split("\n");
    const rows = lines.flatMap((line) => new RowReader().read(line) ?? []);
    if (rows.length === 0) yield { where: "", id: arg };
    for (const row of rows) yield* idsInRow(ids, row, "");
  }
}

const whereIs = (row: Row) => `line ${row.lineNumber}: `;

function idsInRow(ids: IdColumn, row: Row, where: string): Found[] {
  try {
    return ids.idsIn(row).map((id) => ({ where, id }));
  } catch (error) {
    // A wrong --column is wrong for every row.
    if (error instanceof RangeError) throw error;
    return [{ where, problem: messageOf(error) }];
  }
}

class IdColumn {
  readonly #format: IdFormat;
  readonly #given: ListOptions["column"];
  /** Counted from 0. */
  #index: number | undefined;
  /** Whether the header has several columns of IDs. */
  #ambiguous = false;
  /** Whether a header has named the column of IDs. */
  hasHeader = false;
  #headerWidth = 0;
  #headingsLeft = MAX_HEADINGS;

  constructor({ format, column }: ListOptions) {
    this.#format = format;
    this.#given = column;
    if (typeof column === "number") this.#index = column - 1;
  }

  /** Whether the row is a title or a header above the IDs. If it names their column, that is kept. */
  takeHeading({ fields, isList }: Row): boolean {
    if (this.#headingsLeft === 0) return false;
    const named = fields.flatMap((field, at) => (this.#namesIds(field) ? [at] : []));
    const isHeader = named.length > 0 && !fields.some((field) => /\d{5}|^\d+$/.test(field));
    if (isList || !(isHeader || this.#isProse(fields))) {
      this.#headingsLeft = 0;
      return false;
    }
    this.#headingsLeft--;
    this.hasHeader = isHeader;
    this.#headerWidth = fields.length;
    // The last heading counts: a title above the header may speak of IDs too.
    if (typeof this.#given !== "number") {
      this.#ambiguous = named.length > 1;
      this.#index = this.#ambiguous ? undefined : named[0];
    }
    return true;
  }

  idsIn({ fields, isList }: Row): string[] {
    if (isList) return fields;
    const [first = "", ...rest] = fields;
    // A list has no columns, whatever its title says.
    if (fields.length === 1 && this.#given === undefined && this.#isLongId(first)) return fields;
    if (this.#isOutOfLine(fields)) {
      const long = fields.filter((field) => this.#isLongId(field));
      if (long.length === 1) return long;
      throw new Error(
        `it has ${fields.length} columns and its header has ${this.#headerWidth}, so the ID's is ` +
          "not clear. Give --column N, counted from 1",
      );
    }
    if (this.#index !== undefined) {
      const field = fields[this.#index];
      if (field) return [field];
      throw new Error(`column ${this.#index + 1} is empty`);
    }
    if (typeof this.#given === "string") {
      throw new RangeError(`--column: the header has no single column ${quote(this.#given)}`);
    }
    if (!rest.some((field) => this.#isId(field))) return [first];
    if (!this.#ambiguous && this.#isLongId(first)) {
      const long = fields.filter((field) => this.#isLongId(field));
      const isOnlyIds = long.length === fields.filter(Boolean).length;
      if (long.length === 1 || isOnlyIds) return long;
    }
    throw new Error(
      `it has ${fields.length} columns, and the ID's is not clear. Give --column N, counted from 1`,
    );
  }

  /**
   * Whether the header's column may be another in this row. R and pandas print a row's number under
   * no heading, and a heading with a space in it may count as two.
   */
  #isOutOfLine(fields: string[]): boolean {
    if (this.#index === undefined || typeof this.#given === "number") return false;
    if (fields.length < this.#headerWidth) return this.#index > 0;
    return fields.slice(this.#headerWidth).some(Boolean);
  }

  /** It may have a date in it. A longer run of digits is an ID with a slip, which must be reported. */
  #isProse(fields: string[]): boolean {
    if (!/^\D/.test(fields[this.#index ?? 0] ?? "-")) return false;
    return fields.every(
      (field) => /^\d{1,4}$/.test(field) || !(this.#isId(field) || /\d{5}/.test(field)),
    );
  }

  #namesIds(field: string): boolean {
    if (typeof this.#given === "string") return field.toLowerCase() === this.#given.toLowerCase();
    // In base62, a code can end in "Id" too.
    return ID_HEADING.test(field) && (!this.#isId(field) || /^ids?$/i.test(field));
  }

  #isLongId(field: string): boolean {
    return field.length >= LONG_ID_LENGTH && this.#isId(field);
  }

  #isId(field: string): boolean {
    return looksLikeId(field, this.#format);
  }
}
