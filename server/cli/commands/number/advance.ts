import { type Command, Option } from "commander";
import { messageOf, TicketdError } from "../../../../client/common/errors.js";
import {
  confirm,
  type ConfirmFlags,
  DRY_RUN_ENDED,
  withConfirmFlags,
} from "../../input/confirm.js";
import { withConnectFlags } from "../../input/connect.js";
import { withSequence } from "../../input/suggest.js";
import { UsageError } from "../../input/usage.js";
import { wholeBigint } from "../../input/values.js";
import { grouped, printJson, say } from "../../output/output.js";
import { type SequenceFlags, subcommand } from "../sequence/flags.js";

interface Flags extends SequenceFlags, ConfirmFlags {
  past?: bigint;
  scope?: string;
  date?: string;
  file?: string;
  reopen?: boolean;
}

export function addAdvance(number: Command): void {
  const command = subcommand(
    number,
    "advance <name>",
    "move scopes past the numbers that are in use already",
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
    )
    .option("--reopen", "open a closed sequence: no scope is missing from the advances");
  withConnectFlags(withConfirmFlags(command)).action(advance);
}

function advance(name: string, flags: Flags): Promise<void> {
  const { past, scope, date, file, reopen, dryRun, yes: confirmJump } = flags;
  if ((past ?? file) === undefined && (!reopen || (scope ?? date) !== undefined)) {
    throw new UsageError("say how far to advance, with --past or --file");
  }
  return withSequence(name, flags, async ({ admin }) => {
    const { readAdvances } = await import("./advance-file.js");
    const dated = (await admin.getSequence(name)).gapless?.dated !== undefined;
    const { advances, lines } =
      file === undefined
        ? { advances: past === undefined ? [] : [{ scope, past, date }], lines: [] }
        : readAdvances(file, { dated });
    const rows = `${grouped(advances.length)} ${advances.length === 1 ? "row" : "rows"}`;
    const question = `Advance "${name}" by ${rows}? This cannot be undone.`;
    if (!dryRun && !(await confirm(question, flags))) {
      throw new Error("stopped, and nothing has changed");
    }
    const { sequence, advanced } = await admin
      .advanceNumbers(name, advances, { reopen, dryRun, confirmJump })
      .catch((error: unknown) => Promise.reject(withLine(error, lines)));
    const { closed = false } = sequence;
    say(
      `${grouped(advanced)} of ${rows} ${dryRun ? "would move" : "moved"} a scope of "${name}".` +
        (advanced < advances.length ? " The rest had been reached already." : ""),
    );
    if (closed && !reopen) say("It is closed. Once every scope is advanced, add --reopen.");
    if (dryRun) say(DRY_RUN_ENDED);
    if (flags.json) await printJson({ name, rows: advances.length, advanced, closed });
  });
}

/** The server counts rows, and people look for a line. */
function withLine(cause: unknown, lines: readonly number[]): Error {
  const message = messageOf(cause).replace(/^row (\d+): /, (_, row: string) => {
    const line = lines[Number(row) - 1];
    return line === undefined ? "" : `--file, line ${line}: `;
  });
  return cause instanceof TicketdError
    ? new TicketdError(cause.reason, message, { cause })
    : new Error(message, { cause });
}
