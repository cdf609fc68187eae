// Prints the entries of a ledger.
import type { NumberEntry } from "../../../../proto/index.js";
import { printLines } from "../../output/output.js";
import { jsonItems, printPages, tableWriter } from "../../output/pages.js";

/** By the numbers of `EntryKind`. Importing that would load gRPC for every command. */
const KINDS = ["unknown", "assigned", "advanced", "lost"];
const COLUMNS = [
  ...["scope", "period", "number", "text", "key"],
  ...["kind", "firstNumber", "assignedAt", "caller", "date", "imported"],
];
const HEAD = ["SCOPE", "PERIOD", "NUMBER", "TEXT", "KEY", "ASSIGNED", "CALLER", "DATE"];

export function fieldsOf(entry: NumberEntry) {
  const { scope, period, number, text, key, kind, firstNumber, assignedAt, caller } = entry;
  const { date, imported, missing } = entry;
  return {
    ...{ scope, period, number, text, key },
    ...{ kind: KINDS[kind], firstNumber, assignedAt: assignedAt?.toISOString(), caller },
    ...{ date, imported, missing },
  };
}

export async function printEntries(
  entries: AsyncIterable<NumberEntry> | Iterable<NumberEntry>,
  form: "table" | "json" | "csv",
): Promise<void> {
  if (form === "table") return printPages(entries, tableWriter(HEAD, cellsOf));
  if (form === "csv") {
    const { csvOf } = await import("../../output/csv.js");
    return printPages(entries, (page, isFirst) => [csvOf(COLUMNS, page.map(fieldsOf), isFirst)]);
  }
  await printPages(entries, (page, isFirst) => [
    ...(isFirst ? ["["] : []),
    ...jsonItems(page.map(fieldsOf), isFirst),
  ]);
  await printLines(["]"]);
}

function cellsOf(entry: NumberEntry) {
  const { scope, period, number, firstNumber = number, text, key, date, caller } = entry;
  const numbers = firstNumber === number ? number : `${firstNumber}-${number}`;
  const kind = entry.missing ? "missing" : (KINDS[entry.kind] ?? "unknown");
  const by = entry.imported ? `${caller} (imported)`.trim() : caller;
  const time = entry.assignedAt?.toISOString();
  return [scope, period, numbers, text, key || `(${kind})`, time, by, date];
}
