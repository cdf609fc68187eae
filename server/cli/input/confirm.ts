// For steps that are costly, and cannot be undone.
import { createInterface } from "node:readline";
import type { Command } from "commander";
import { clearProgress } from "../output/output.js";

export interface ConfirmFlags {
  dryRun?: boolean;
  yes?: boolean;
}

export const DRY_RUN_ENDED = "This was a dry run, and nothing has changed.";

export function withConfirmFlags(command: Command): Command {
  return command
    .option("--dry-run", "print what would change, and change nothing")
    .option("-y, --yes", "go ahead without asking");
}

/** Asks only where a person can both see the question and answer it. Scripts go ahead. */
export async function confirm(question: string, flags: { yes?: boolean }): Promise<boolean> {
  if (flags.yes || !process.stdin.isTTY || !process.stderr.isTTY) return true;
  clearProgress();
  process.stderr.write(`${question} [y/N] `);
  const lines = createInterface({ input: process.stdin, terminal: false });
  try {
    for await (const answer of lines) return /^y(es)?$/i.test(answer.trim());
    process.stderr.write("\n");
    return false;
  } finally {
    lines.close();
  }
}
