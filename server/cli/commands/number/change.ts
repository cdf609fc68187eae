// `number import` and `number advance`, and what they share: the plan, the question and the outcome.
import { nameOf } from "../../../../client/admin/ledger-guards.js";
import { messageOf, TicketdError } from "../../../../client/common/errors.js";
import type { LedgerChangeOptions, LedgerPlan, ScopeChange } from "../../../../client/index.js";
import type { Sequence } from "../../../../proto/index.js";
import { confirm, CONFIRM_FLAGS, DRY_RUN_ENDED } from "../../input/confirm.js";
import { sequenceCommand } from "../../input/connect.js";
import { flag, type Given, toggle, UsageError } from "../../input/usage.js";
import { wholeBigint } from "../../input/values.js";
import {
  counted,
  grouped,
  printJson,
  printTable,
  say,
  showProgress,
  warn,
} from "../../output/output.js";

const CHANGE_FLAGS = { reopen: toggle("open a closed sequence afterwards"), ...CONFIRM_FLAGS };

export const importNumbers = sequenceCommand("import", {
  description: "record numbers that were given elsewhere, with their keys; it is safe to run again",
  examples: [
    "number import invoices --file invoices.csv --dry-run",
    "number import invoices --file invoices.csv --reopen",
  ],
  flags: {
    file: flag("<csv>", "in the columns scope, key, number or text, and date").required(),
    ...CHANGE_FLAGS,
  },
  async run({ admin }, flags, name) {
    const { readDocuments, readFile } = await import("./file/open.js");
    const { items, lines } = await readFile(admin, name, (ledger) =>
      readDocuments(flags.file, ledger, { toImport: true }),
    );
    const rows = counted(items.length, "row");
    await changeLedger(name, flags, {
      rows: items.length,
      lines,
      question: `Import ${rows} into "${name}"?`,
      make: (options) => admin.importNumbers(name, items, options),
      summaryOf: ({ imported }) =>
        `${flags.dryRun ? "It would import" : "Imported"} ${grouped(imported)} of ${rows} ` +
        `into "${name}".${imported < items.length ? " The ledger had the rest already." : ""}`,
    });
  },
});

export const advance = sequenceCommand("advance", {
  description: "move scopes past numbers that are in use, without their keys",
  examples: [
    "number advance invoices --scope acme --past 1041",
    "number advance invoices --file last-numbers.csv --dry-run",
  ],
  flags: {
    past: flag("<number>", "the scope's later numbers are above it", wholeBigint(0n)),
    scope: flag("<scope>", "default: the empty scope"),
    date: flag("<date>", "any day of the period; default: now"),
    file: flag("<csv>", "many, in the columns scope, past and, if dated, date").conflicts(
      "past",
      "scope",
      "date",
    ),
    ...CHANGE_FLAGS,
  },
  async run({ admin }, flags, name) {
    const { past, scope, date, file, reopen, dryRun } = flags;
    if ((past ?? file) === undefined && (!reopen || (scope ?? date) !== undefined)) {
      throw new UsageError("say how far to advance, with --past or --file");
    }
    const { readAdvances, readFile } = await import("./file/open.js");
    const { items, lines } =
      file === undefined
        ? { items: past === undefined ? [] : [{ scope, past, date }], lines: [] }
        : await readFile(admin, name, (ledger) => readAdvances(file, ledger));
    const rows = counted(items.length, "row");
    await changeLedger(name, flags, {
      rows: items.length,
      lines,
      question: `Advance "${name}" by ${rows}?`,
      make: (options) => admin.advanceNumbers(name, items, options),
      summaryOf: ({ advanced }) =>
        `${grouped(advanced)} of ${rows} ${dryRun ? "would move" : "moved"} a scope of "${name}".` +
        (advanced < items.length ? " The rest had been reached already." : ""),
    });
  },
});

interface Change<Outcome> {
  readonly rows: number;
  /** The line of each row, if they are from a file. */
  readonly lines: readonly number[];
  readonly question: string;
  make(options: LedgerChangeOptions): Promise<Outcome>;
  summaryOf(outcome: Outcome): string;
}

const HEAD = ["SCOPE", "PERIOD", "FROM", "TO", "KEYS", "SKIPPED", "LAST TEXT", "NEXT TEXT"];

async function changeLedger<Outcome extends { sequence: Sequence }>(
  name: string,
  { dryRun, yes, reopen, json }: Given<typeof CHANGE_FLAGS> & { json?: boolean },
  change: Change<Outcome>,
): Promise<void> {
  const { rows, lines, question } = change;
  let plan: LedgerPlan = { changes: [], objections: [] };
  const object = () => {
    plan.objections.forEach(warn);
    if (yes || plan.objections.length === 0) return;
    throw new UsageError("nothing has changed. If that is meant, add --yes: it cannot be undone");
  };
  const outcome = await change
    .make({
      ...{ dryRun, reopen },
      // Objections are raised here, where there is room for them all.
      confirmJump: true,
      async onPlan(made) {
        plan = made;
        if (reopen) plan.changes.forEach(warnOfLost);
        if (dryRun) return;
        object();
        await confirm(`${question} This cannot be undone.`, { yes });
      },
      onProgress: (step, done) =>
        showProgress(step === "checking" ? "Rows checked" : "Rows written", done, rows),
    })
    .catch((error: unknown) => Promise.reject(withLines(error, lines)));
  const { sequence, ...counts } = outcome;
  const { closed = false } = sequence;
  const changes = plan.changes.map(fieldsOf);
  if (json) await printJson({ name, rows, ...counts, closed, changes });
  else if (dryRun) await printTable(HEAD, changes, Object.values);
  if (dryRun) object();
  say(change.summaryOf(outcome));
  if (closed && !reopen) say("It is closed. Once it has every scope's numbers, add --reopen.");
  if (dryRun) say(DRY_RUN_ENDED);
}

function fieldsOf({ scope, period, before, highest, keys, text, nextText }: ScopeChange) {
  const skipped = highest - before - BigInt(keys);
  return { scope, period, before, highest, keys, skipped, text, nextText };
}

/** An import may still bring their keys, but not once those have been assigned anew. */
function warnOfLost(change: ScopeChange): void {
  const { keys, skipped } = fieldsOf(change);
  if (keys === 0 || skipped <= 0n) return;
  warn(
    `${nameOf(change)} will have ${counted(Number(skipped), "number")} with no key, recorded as lost. ` +
      "If any is in use, add its row to the file: its key would get a second number",
  );
}

/** The server counts rows, and people look for a line. */
function withLines(cause: unknown, lines: readonly number[]): Error {
  if (!(cause instanceof TicketdError)) return cause as Error;
  const lineOf = (row: string) => lines[Number(row) - 1];
  const message = messageOf(cause)
    .replace(/^row (\d+): /, (_, row: string) =>
      lineOf(row) ? `--file, line ${lineOf(row)}: ` : "",
    )
    .replace(/ in row (\d+)$/, (_, row: string) => ` in line ${lineOf(row)}`);
  return new TicketdError(cause.reason, message, { cause });
}
