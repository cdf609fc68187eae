import { type Command, Option } from "commander";
import type { Admin, NumberAdvance } from "../../../../client/index.js";
import { withSequence } from "../../input/suggest.js";
import { UsageError } from "../../input/usage.js";
import { wholeBigint } from "../../input/values.js";
import { counted, grouped } from "../../output/output.js";
import { subcommand } from "../sequence/flags.js";
import { type ChangeFlags, changeLedger, withChangeFlags } from "./change.js";

interface Flags extends ChangeFlags {
  past?: bigint;
  scope?: string;
  date?: string;
  file?: string;
}

export function addAdvance(number: Command): void {
  const command = subcommand(
    number,
    "advance <name>",
    "move scopes past numbers that are in use, without their keys",
    "advance invoices --scope acme --past 1041",
    "advance invoices --file last-numbers.csv --dry-run",
  )
    .option("--past <number>", "the scope's later numbers are above it", wholeBigint(0n))
    .option("--scope <scope>", "default: the empty scope")
    .option("--date <date>", "any day of the period; default: now")
    .addOption(
      new Option("--file <csv>", "many, in the columns scope, past and, if dated, date").conflicts([
        "past",
        "scope",
        "date",
      ]),
    );
  withChangeFlags(command).action(advance);
}

function advance(name: string, flags: Flags): Promise<void> {
  const { past, scope, date, file, reopen, dryRun } = flags;
  if ((past ?? file) === undefined && (!reopen || (scope ?? date) !== undefined)) {
    throw new UsageError("say how far to advance, with --past or --file");
  }
  return withSequence(name, flags, async ({ admin }) => {
    const { items, lines } = await advancesOf(admin, name, flags);
    const rows = counted(items.length, "row");
    await changeLedger(
      {
        ...{ name, rows: items.length, lines },
        question: `Advance "${name}" by ${rows}?`,
        make: (options) => admin.advanceNumbers(name, items, options),
        summaryOf: ({ advanced }) =>
          `${grouped(advanced)} of ${rows} ${dryRun ? "would move" : "moved"} a scope of "${name}".` +
          (advanced < items.length ? " The rest had been reached already." : ""),
      },
      flags,
    );
  });
}

async function advancesOf(
  admin: Admin,
  name: string,
  { past, scope, date, file }: Flags,
): Promise<{ items: NumberAdvance[]; lines: number[] }> {
  if (file === undefined)
    return { items: past === undefined ? [] : [{ scope, past, date }], lines: [] };
  const { readAdvances, readFile } = await import("./file/open.js");
  return readFile(admin, name, (ledger) => readAdvances(file, ledger));
}
