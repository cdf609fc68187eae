// CSV that a spreadsheet shows as text, and that reads back as it was.
import { stringify } from "csv-stringify/sync";

/** Without it, Excel reads UTF-8 in the machine's own code page. */
const BYTE_ORDER_MARK = "\uFEFF";

const FORMULA = "[=+\\-@＝＋－＠]";
/**
 * Where a formula could start: at the start of a cell, or of a part of it, since a spreadsheet that
 * expects another separator cuts a cell whatever its quotes say. A text that starts with the guard
 * itself gets one more. csv-stringify's `escape_formulas` does neither.
 */
const PLACES = [
  ["^|[;|]", `['"\\s]*${FORMULA}`],
  ["\\s", `['"]*${FORMULA}(?!\\s)`],
];
const atPlaces = (text: string) =>
  new RegExp(PLACES.map(([before, after]) => `(?<=${before})${text}(?=${after})`).join("|"), "g");
const [UNGUARDED, GUARDED] = [atPlaces(""), atPlaces("'")];

/** Text in quotes is read to the letter. */
const NEEDS_QUOTES = /[^\p{L}\p{N}_.:/@-]|^null$/iu;

/** Undoes what `csvOf` does to a text. */
export const unguarded = (cell: string) => cell.replace(GUARDED, "");

/** The first rows of a file come with its heading. There is no line break at the end. */
export function csvOf(columns: string[], rows: object[], isFirst: boolean): string {
  const text = stringify(rows, {
    columns,
    header: isFirst,
    eof: false,
    quoted_match: NEEDS_QUOTES,
    cast: { string: (cell) => cell.replace(UNGUARDED, "'"), boolean: String },
  });
  return isFirst ? BYTE_ORDER_MARK + text.replace(/\n$/, "") : text;
}
