import { messageOf, quote } from "../../../../client/common/errors.js";
import type { IdFormat } from "../../../../client/codec/formats.js";
import { type Column, IdColumn } from "./columns.js";
import { type Row, RowReader } from "./rows.js";

/** `where` is empty for an argument, and otherwise such as `line 3: `. */
export type Found = { where: string } & ({ id: string } | { problem: string } | { note: string });

export interface ListOptions {
  format: IdFormat;
  column?: Column;
}

/** The IDs in a list or a table, as text, and what was wrong or was skipped on the way. */
export async function* idsInLines(
  lines: AsyncIterable<string>,
  { format, column }: ListOptions,
): AsyncGenerator<Found> {
  const [rows, ids] = [new RowReader(), new IdColumn(format, column)];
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
export function* idsInArguments(args: string[], { format, column }: ListOptions): Generator<Found> {
  const ids = new IdColumn(format, column);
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
