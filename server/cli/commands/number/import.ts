import type { Command } from "commander";
import { withSequence } from "../../input/suggest.js";
import { counted, grouped } from "../../output/output.js";
import { subcommand } from "../sequence/flags.js";
import { type ChangeFlags, changeLedger, withChangeFlags } from "./change.js";

export function addImport(number: Command): void {
  const command = subcommand(
    number,
    "import <name>",
    "record numbers that were given elsewhere, with their keys; it is safe to run again",
    "import invoices --file invoices.csv --dry-run",
    "import invoices --file invoices.csv --reopen",
  ).requiredOption("--file <csv>", "in the columns scope, key, number or text, and date");
  withChangeFlags(command).action((name: string, flags: ChangeFlags & { file: string }) =>
    withSequence(name, flags, async ({ admin }) => {
      const { readDocuments, readFile } = await import("./file/open.js");
      const { items, lines } = await readFile(admin, name, (ledger) =>
        readDocuments(flags.file, ledger, { toImport: true }),
      );
      const rows = counted(items.length, "row");
      await changeLedger(
        {
          ...{ name, rows: items.length, lines },
          question: `Import ${rows} into "${name}"?`,
          make: (options) => admin.importNumbers(name, items, options),
          summaryOf: ({ imported }) =>
            `${flags.dryRun ? "It would import" : "Imported"} ${grouped(imported)} of ${rows} ` +
            `into "${name}".${imported < items.length ? " The ledger had the rest already." : ""}`,
        },
        flags,
      );
    }),
  );
}
