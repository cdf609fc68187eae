import { type Command, Option } from "commander";
import type { NumberEntry } from "../../../client/index.js";
import { type ConnectFlags, withConnectFlags } from "../input/connect.js";
import { withSequence } from "../input/suggest.js";
import { examples, UsageError } from "../input/usage.js";
import { wholeBigint } from "../input/values.js";
import { printable, printJson, printLines } from "../output/output.js";
import { addAdvance } from "./number/advance.js";
import { fieldsOf, printEntries } from "./number/entries.js";
import { addImport } from "./number/import.js";
import { addVerify } from "./number/verify.js";
import { subcommand } from "./sequence/flags.js";

type Flags = ConnectFlags & { scope?: string; date?: string; json?: boolean };

export function addNumber(program: Command): void {
  const number = program
    .command("number")
    .description("assign gapless numbers, and read their ledger")
    .addHelpText(
      "after",
      examples("number assign invoices --scope acme --key 7f3a", "number list invoices --csv"),
    );
  for (const add of [addAssign, addFind, addLast, addList, addVerify, addImport, addAdvance]) {
    add(number);
  }
}

function addAssign(number: Command): void {
  const command = subcommand(
    number,
    "assign <name>",
    "print a key's number, which is the scope's next if the key has none yet",
    "assign invoices --scope acme --key 7f3a --date 2026-03-31",
  )
    .requiredOption("--key <key>", "the document's own identity, such as its primary key")
    .option("--scope <scope>", "whose numbers, such as a tenant's; default: the empty scope")
    .option("--date <date>", "the document's date, which picks the period; default: today");
  withConnectFlags(command).action((name: string, flags: Flags & { key: string }) =>
    withSequence(name, flags, async (client) => {
      const { key, scope, date } = flags;
      await printEntry(await client.assign(name, { key, scope, date }), flags);
    }),
  );
}

function addFind(number: Command): void {
  const command = subcommand(
    number,
    "find <name>",
    "show the entry of a key or of a number",
    "find invoices --scope acme --key 7f3a",
    "find invoices --scope acme --number 7 --date 2026-03-31",
  )
    .addOption(new Option("--key <key>", "the key to look for").conflicts("number"))
    .option("--number <number>", "the number to look for", wholeBigint(1n))
    .option("--scope <scope>", "default: the empty scope")
    .option("--date <date>", "any day of the number's period; default: now");
  withConnectFlags(command).action(
    (name: string, flags: Flags & { key?: string; number?: bigint }) => {
      const { key, number, scope, date } = flags;
      const by = key === undefined ? number !== undefined && { number } : { key };
      if (!by) throw new UsageError("say what to find, with --key or --number");
      return withSequence(name, flags, async (client) => {
        const entry = await client.findNumber(name, { ...by, scope, date });
        await (flags.json ? printJson(fieldsOf(entry)) : printEntries([entry], "table"));
      });
    },
  );
}

function addLast(number: Command): void {
  const command = subcommand(
    number,
    "last <name>",
    "print a scope's highest number, or exit 1 if it has none",
    "last invoices --scope acme",
  )
    .option("--scope <scope>", "default: the empty scope")
    .option("--date <date>", "any day of the period; default: now");
  withConnectFlags(command).action((name: string, flags: Flags) =>
    withSequence(name, flags, async (client) =>
      printEntry(await client.lastNumber(name, { scope: flags.scope, date: flags.date }), flags),
    ),
  );
}

/** A run has no text if the template shows a document's date. */
function printEntry(entry: NumberEntry, { json }: Flags): Promise<void> {
  return json
    ? printJson(fieldsOf(entry))
    : printLines([printable(entry.text || `${entry.number}`)]);
}

function addList(number: Command): void {
  const command = subcommand(
    number,
    "list <name>",
    "list the ledger, by scope, period and number",
    "list invoices --scope acme",
    "list invoices --date 2026-01-01 --csv > 2026.csv",
  )
    .addOption(new Option("--csv", "print CSV").conflicts("json"))
    .option("--scope <scope>", "default: every scope")
    .option("--date <date>", "any day of the period to list; default: every period");
  withConnectFlags(command).action((name: string, flags: Flags & { csv?: boolean }) =>
    withSequence(name, flags, (client) =>
      printEntries(
        client.listNumbers(name, { scope: flags.scope, date: flags.date }),
        flags.json ? "json" : flags.csv ? "csv" : "table",
      ),
    ),
  );
}
