import type { Command } from "commander";
import type { Admin } from "../../../../client/index.js";
import { withConnectFlags } from "../../input/connect.js";
import { withSequence } from "../../input/suggest.js";
import { counted, printable, printLines, say } from "../../output/output.js";
import { jsonItems, printPages, tableWriter } from "../../output/pages.js";
import { type SequenceFlags, subcommand } from "../sequence/flags.js";
import type { Document } from "./audit.js";

type Flags = SequenceFlags & { scope?: string; date?: string; file?: string };

const HEAD = "SCOPE PERIOD FIRST LAST ASSIGNED IMPORTED ADVANCED LOST MISSING".split(" ");

export function addVerify(number: Command): void {
  const command = subcommand(
    number,
    "verify <name>",
    "count the ledger's numbers, and exit 1 if one is missing or differs from a file",
    "verify invoices",
    "verify invoices --date 2026-01-01 --file invoices.csv",
  )
    .option("--scope <scope>", "default: every scope")
    .option("--date <date>", "any day of the period to verify; default: every period")
    .option("--file <csv>", "the application's documents, in the columns of `number import`");
  withConnectFlags(command).action(verify);
}

function verify(name: string, flags: Flags): Promise<void> {
  const { scope, date, file, json } = flags;
  return withSequence(name, flags, async (client) => {
    const { Audit } = await import("./audit.js");
    const documents =
      file === undefined ? file : await documentsOf(client.admin, name, file, flags);
    const audit = new Audit(documents);
    const tallies = audit.tallies(client.listNumbers(name, { scope, date }));
    const { findings } = audit;
    if (json) {
      await printPages(tallies, (page, isFirst) => [
        ...(isFirst ? ['{"scopes": ['] : []),
        ...jsonItems(page, isFirst),
      ]);
      await printLines(['], "problems": [']);
      await printPages(findings, jsonItems);
      await printLines([`], "ok": ${findings.length === 0}}`]);
    } else {
      await printPages(tallies, tableWriter(HEAD, Object.values));
      await printPages(findings, (page) => page.map(({ message }) => printable(message)));
    }
    const checked =
      counted(audit.entries, "entry", "entries") +
      (documents ? ` and ${counted(documents.length, "document")}` : "");
    say(
      `Checked ${checked}: ${findings.length ? counted(findings.length, "problem") : "all is well"}.`,
    );
    if (findings.length > 0) process.exitCode = 1;
  });
}

/** Those of the scope and period that are asked for. */
async function documentsOf(admin: Admin, name: string, file: string, { scope, date }: Flags) {
  const { periodFinder } = await import("../../../../client/admin/import-rows.js");
  const { readDocuments, readFile } = await import("./file/open.js");
  const period = date && periodFinder(await admin.getSequence(name))(date);
  const { items, lines } = await readFile(admin, name, (ledger) =>
    readDocuments(file, ledger, { scope, toImport: false }),
  );
  return items.flatMap(({ key, shownDate, ...row }, at): Document[] =>
    key && row.scope === (scope ?? row.scope) && row.period === (period || row.period)
      ? [
          {
            scope: row.scope,
            period: row.period,
            number: row.number,
            key,
            shownDate,
            line: lines[at] ?? 0,
          },
        ]
      : [],
  );
}
