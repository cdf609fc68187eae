// What `number advance` and `number import` share: the plan, the question and the outcome.
import type { Command } from "commander";
import { nameOf } from "../../../../client/admin/ledger-guards.js";
import { messageOf, TicketdError } from "../../../../client/common/errors.js";
import type { LedgerChangeOptions, LedgerPlan, ScopeChange } from "../../../../client/index.js";
import type { Sequence } from "../../../../proto/index.js";
import {
  confirm,
  type ConfirmFlags,
  DRY_RUN_ENDED,
  withConfirmFlags,
} from "../../input/confirm.js";
import { withConnectFlags } from "../../input/connect.js";
import { UsageError } from "../../input/usage.js";
import { counted, printJson, say, showProgress, warn } from "../../output/output.js";
import { printPages, tableWriter } from "../../output/pages.js";
import type { SequenceFlags } from "../sequence/flags.js";

export interface ChangeFlags extends SequenceFlags, ConfirmFlags {
  reopen?: boolean;
}

export function withChangeFlags(command: Command): Command {
  command.option("--reopen", "open a closed sequence afterwards");
  return withConnectFlags(withConfirmFlags(command));
}

interface Change<Outcome> {
  readonly name: string;
  readonly rows: number;
  /** The line of each row, if they are from a file. */
  readonly lines: readonly number[];
  readonly question: string;
  make(options: LedgerChangeOptions): Promise<Outcome>;
  summaryOf(outcome: Outcome): string;
}

const HEAD = ["SCOPE", "PERIOD", "FROM", "TO", "KEYS", "SKIPPED", "LAST TEXT", "NEXT TEXT"];

export async function changeLedger<Outcome extends { sequence: Sequence }>(
  change: Change<Outcome>,
  { dryRun, yes, reopen, json }: ChangeFlags,
): Promise<void> {
  const { name, rows, lines, question } = change;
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
        if (await confirm(`${question} This cannot be undone.`, { yes })) return;
        throw new Error("stopped, and nothing has changed");
      },
      onProgress: (step, done) =>
        showProgress(step === "checking" ? "Rows checked" : "Rows written", done, rows),
    })
    .catch((error: unknown) => Promise.reject(withLines(error, lines)));
  const { sequence, ...counts } = outcome;
  const { closed = false } = sequence;
  const changes = plan.changes.map(fieldsOf);
  if (json) await printJson({ name, rows, ...counts, closed, changes });
  else if (dryRun) await printPages(changes, tableWriter(HEAD, Object.values));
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
