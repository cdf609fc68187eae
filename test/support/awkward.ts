// Keys and scopes that tables, spreadsheets and SQL each like to take for something else.
import fc from "fast-check";

const PIECES = [
  ...[
    "=",
    "+",
    "-",
    "@",
    "'",
    '"',
    ",",
    ";",
    "|",
    " ",
    "\u00a0",
    "\u2028",
    "\uFEFF",
    "\\",
    "#",
    "│",
  ],
  ...["NULL", "\\N", "Total", "00", "1", "1.3E+17", "---", '="1"', "(1 row)", "a", "A", "ü", "😀"],
];

export const awkwardText = fc.string({
  unit: fc.constantFrom(...PIECES),
  minLength: 1,
  maxLength: 5,
});
