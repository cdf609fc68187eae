// Prints a ledger of any length, a page at a time.
import type { NumberEntry } from "../../../../proto/index.js";
import { printable, printLines, toJson } from "../../output/output.js";

const ENTRIES_A_WRITE = 1000;
/** By the numbers of `EntryKind`. Importing that would load gRPC for every command. */
const KINDS = ["unknown", "assigned", "advanced", "lost"];
const COLUMNS = [
  ...["scope", "period", "number", "text", "key"],
  ...["kind", "firstNumber", "assignedAt", "caller"],
];

type Fields = ReturnType<typeof fieldsOf>;

/** Gives the lines of a page. The first page may be empty, and no other is. */
type Writer = (page: Fields[], isFirst: boolean) => string[];

export function fieldsOf(entry: NumberEntry) {
  const { scope, period, number, text, key, kind, firstNumber, assignedAt, caller } = entry;
  return {
    ...{ scope, period, number, text, key },
    ...{ kind: KINDS[kind], firstNumber, assignedAt: assignedAt?.toISOString(), caller },
  };
}

export async function printEntries(
  entries: AsyncIterable<NumberEntry> | Iterable<NumberEntry>,
  form: "table" | "json" | "csv",
): Promise<void> {
  const write = { table: tableWriter, json: () => writeJson, csv: csvWriter }[form];
  const linesOf = await write();
  let [page, isFirst] = [[] as Fields[], true];
  for await (const entry of entries) {
    if (page.length === ENTRIES_A_WRITE) {
      await printLines(linesOf(page, isFirst));
      [page, isFirst] = [[], false];
    }
    page.push(fieldsOf(entry));
  }
  await printLines([...linesOf(page, isFirst), ...(form === "json" ? ["]"] : [])]);
}

const writeJson: Writer = (page, isFirst) => [
  ...(isFirst ? ["["] : []),
  ...page.map((fields, at) => (isFirst && at === 0 ? " " : ",") + toJson(fields)),
];

async function csvWriter(): Promise<Writer> {
  const { stringify } = await import("csv-stringify/sync");
  // Keys and scopes are users' text, which a spreadsheet must not run.
  return (page, header) => [
    stringify(page, { columns: COLUMNS, header, escape_formulas: true }).replace(/\n$/, ""),
  ];
}

/** A column widens when a later page needs it to. */
function tableWriter(): Writer {
  const head = ["SCOPE", "PERIOD", "NUMBER", "TEXT", "KEY", "ASSIGNED", "CALLER"];
  let widths = head.map(() => 0);
  return (page, isFirst) => {
    const rows = [...(isFirst ? [head] : []), ...page.map(cellsOf)];
    widths = widths.map((width, at) => Math.max(width, ...rows.map((row) => row[at]?.length ?? 0)));
    return rows.map((row) =>
      row
        .map((cell, at) => cell.padEnd(widths[at] ?? 0))
        .join("  ")
        .trimEnd(),
    );
  };
}

function cellsOf(fields: Fields): string[] {
  const { scope, period, number, firstNumber = number, text, key, kind = "unknown" } = fields;
  const numbers = firstNumber === number ? String(number) : `${firstNumber}-${number}`;
  return [
    ...[scope, period, numbers, text, kind === "assigned" ? key : `(${kind})`],
    ...[fields.assignedAt, fields.caller],
  ].map((cell) => printable(cell || "-"));
}
