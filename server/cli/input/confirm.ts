// For steps that are costly, and cannot be undone.
import { createInterface } from "node:readline";
import { clearProgress } from "../output/output.js";
import { toggle } from "./usage.js";

export const CONFIRM_FLAGS = {
  dryRun: toggle("print what would change, and change nothing"),
  yes: toggle("go ahead without asking", "-y"),
};

export const DRY_RUN_ENDED = "This was a dry run, and nothing has changed.";

/** Throws if the answer is no. It asks only where a person can both see and answer: scripts go ahead. */
export async function confirm(question: string, flags: { yes?: boolean }): Promise<void> {
  if (flags.yes || !process.stdin.isTTY || !process.stderr.isTTY) return;
  clearProgress();
  process.stderr.write(`${question} [y/N] `);
  const lines = createInterface({ input: process.stdin, terminal: false });
  const answer = await lines[Symbol.asyncIterator]().next();
  lines.close();
  if (answer.done) process.stderr.write("\n");
  else if (/^y(es)?$/i.test(answer.value.trim())) return;
  throw new Error("stopped, and nothing has changed");
}
