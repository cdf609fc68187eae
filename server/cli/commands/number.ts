import type { NumberEntry } from "../../../client/index.js";
import { sequenceCommand } from "../input/connect.js";
import { command, flag, toggle, UsageError } from "../input/usage.js";
import { wholeBigint } from "../input/values.js";
import {
  counted,
  printable,
  printJson,
  printJsonItems,
  printLines,
  printPages,
  printTable,
  say,
} from "../output/output.js";
import { advance, importNumbers } from "./number/change.js";

/** By the numbers of `EntryKind`. Importing that would load gRPC for every command. */
const KINDS = ["unknown", "assigned", "advanced", "lost"];
const COLUMNS = [
  ...["scope", "period", "number", "text", "key"],
  ...["kind", "firstNumber", "assignedAt", "caller", "date", "imported"],
];
const HEAD = ["SCOPE", "PERIOD", "NUMBER", "TEXT", "KEY", "ASSIGNED", "CALLER", "DATE"];
const TALLY_HEAD = "SCOPE PERIOD FIRST LAST ASSIGNED IMPORTED ADVANCED LOST MISSING".split(" ");

const assign = sequenceCommand("assign", {
  description: "print a key's number, which is the scope's next if the key has none yet",
  examples: ["number assign invoices --scope acme --key 7f3a --date 2026-03-31"],
  flags: {
    key: flag("<key>", "the document's own identity, such as its primary key").required(),
    scope: flag("<scope>", "whose numbers, such as a tenant's; default: the empty scope"),
    date: flag("<date>", "the document's date, which picks the period; default: today"),
  },
  run: async (client, { key, scope, date, json }, name) =>
    printEntry(await client.assign(name, { key, scope, date }), json),
});

const find = sequenceCommand("find", {
  description: "show the entry of a key or of a number",
  examples: [
    "number find invoices --scope acme --key 7f3a",
    "number find invoices --scope acme --number 7 --date 2026-03-31",
  ],
  flags: {
    key: flag("<key>", "the key to look for").conflicts("number"),
    number: flag("<number>", "the number to look for", wholeBigint(1n)),
    scope: flag("<scope>", "default: the empty scope"),
    date: flag("<date>", "any day of the number's period; default: now"),
  },
  async run(client, { key, number, scope, date, json }, name) {
    const by = key === undefined ? number !== undefined && { number } : { key };
    if (!by) throw new UsageError("say what to find, with --key or --number");
    const entry = await client.findNumber(name, { ...by, scope, date });
    await (json ? printJson(fieldsOf(entry)) : printTable(HEAD, [entry], cellsOf));
  },
});

const last = sequenceCommand("last", {
  description: "print a scope's highest number, or exit 1 if it has none",
  examples: ["number last invoices --scope acme"],
  flags: {
    scope: flag("<scope>", "default: the empty scope"),
    date: flag("<date>", "any day of the period; default: now"),
  },
  run: async (client, { scope, date, json }, name) =>
    printEntry(await client.lastNumber(name, { scope, date }), json),
});

const list = sequenceCommand("list", {
  description: "list the ledger, by scope, period and number",
  examples: [
    "number list invoices --scope acme",
    "number list invoices --date 2026-01-01 --csv > 2026.csv",
  ],
  flags: {
    csv: toggle("print CSV").conflicts("json"),
    scope: flag("<scope>", "default: every scope"),
    date: flag("<date>", "any day of the period to list; default: every period"),
  },
  async run(client, { scope, date, json, csv }, name) {
    const entries = client.listNumbers(name, { scope, date });
    if (json) {
      await printJsonItems("[", entries, fieldsOf);
      await printLines(["]"]);
    } else if (csv) {
      const { csvOf } = await import("../output/csv.js");
      await printPages(entries, (page, isFirst) => [csvOf(COLUMNS, page.map(fieldsOf), isFirst)]);
    } else {
      await printTable(HEAD, entries, cellsOf);
    }
  },
});

const verify = sequenceCommand("verify", {
  description: "count the ledger's numbers, and exit 1 if one is missing or differs from a file",
  examples: [
    "number verify invoices",
    "number verify invoices --date 2026-01-01 --file invoices.csv",
  ],
  flags: {
    scope: flag("<scope>", "default: every scope"),
    date: flag("<date>", "any day of the period to verify; default: every period"),
    file: flag("<csv>", "the application's documents, in the columns of `number import`"),
  },
  async run(client, { scope, date, file, json }, name) {
    const { Audit, documentsOf } = await import("./number/audit.js");
    const documents =
      file === undefined ? file : await documentsOf(client.admin, name, file, { scope, date });
    const audit = new Audit(documents);
    const tallies = audit.tallies(client.listNumbers(name, { scope, date }));
    const { findings } = audit;
    if (json) {
      await printJsonItems('{"scopes": [', tallies);
      await printJsonItems('], "problems": [', findings);
      await printLines([`], "ok": ${findings.length === 0}}`]);
    } else {
      await printTable(TALLY_HEAD, tallies, Object.values);
      await printPages(findings, (page) => page.map(({ message }) => printable(message)));
    }
    const checked =
      counted(audit.entries, "entry", "entries") +
      (documents ? ` and ${counted(documents.length, "document")}` : "");
    const outcome = findings.length > 0 ? counted(findings.length, "problem") : "all is well";
    say(`Checked ${checked}: ${outcome}.`);
    if (findings.length > 0) process.exitCode = 1;
  },
});

export const number = command("number", {
  description: "assign gapless numbers, and read their ledger",
  examples: ["number assign invoices --scope acme --key 7f3a", "number list invoices --csv"],
  subcommands: [assign, find, last, list, verify, importNumbers, advance],
});

/** A run has no text if the template shows a document's date. */
function printEntry(entry: NumberEntry, json?: boolean): Promise<void> {
  if (json) return printJson(fieldsOf(entry));
  return printLines([printable(entry.text || `${entry.number}`)]);
}

function fieldsOf(entry: NumberEntry) {
  const { scope, period, number, text, key, kind, firstNumber, assignedAt, caller } = entry;
  const { date, imported, missing } = entry;
  return {
    ...{ scope, period, number, text, key },
    ...{ kind: KINDS[kind], firstNumber, assignedAt: assignedAt?.toISOString(), caller },
    ...{ date, imported, missing },
  };
}

function cellsOf(entry: NumberEntry) {
  const { scope, period, number, firstNumber = number, text, key, date, caller } = entry;
  const numbers = firstNumber === number ? number : `${firstNumber}-${number}`;
  const kind = entry.missing ? "missing" : (KINDS[entry.kind] ?? "unknown");
  const by = entry.imported ? `${caller} (imported)`.trim() : caller;
  const time = entry.assignedAt?.toISOString();
  return [scope, period, numbers, text, key || `(${kind})`, time, by, date];
}
