import type { Command } from "commander";
import type { Sequence } from "../../../../client/index.js";
import {
  confirm,
  type ConfirmFlags,
  DRY_RUN_ENDED,
  withConfirmFlags,
} from "../../input/confirm.js";
import { withConnectFlags } from "../../input/connect.js";
import { withSequence } from "../../input/suggest.js";
import { grouped, printJson, printLines, say } from "../../output/output.js";
import { wholeBigint } from "../../input/values.js";
import { type SequenceFlags, subcommand } from "./flags.js";
import { show } from "./show.js";

type Flags = SequenceFlags & ConfirmFlags & { past: bigint; reopen?: boolean };

interface Plan {
  name: string;
  highestMark: bigint;
  past: bigint;
  /** How many values that nobody has reserved are given up. */
  jump: bigint;
  reopens: boolean;
}

export function addAdvance(sequence: Command): void {
  const command = subcommand(
    sequence,
    "advance <name>",
    "move an auto-increment or ordered sequence past a value",
    "advance orders --past 5000000 --dry-run",
    "advance orders --past 5000000",
  )
    .requiredOption("--past <id>", "later IDs are above it", wholeBigint(0n))
    .option("--reopen", "open a closed sequence: no ID that is in use is above --past");
  withConnectFlags(withConfirmFlags(command)).action((name: string, flags: Flags) =>
    withSequence(name, flags, async ({ admin }) => {
      const { past, reopen, dryRun, yes: confirmJump } = flags;
      const before = await admin.getSequence(name);
      const plan = planOf(before, flags);
      const advance = () => admin.advanceSequence(name, past, { reopen, dryRun, confirmJump });
      if (dryRun) {
        // The server refuses a dry run as it would the real one.
        await advance();
        await (flags.json ? printJson(plan) : printLines([describe(plan)]));
        say(DRY_RUN_ENDED);
        return;
      }
      // The others have no mark to describe, and the server says what to do with them.
      if (before.autoIncrement ?? before.ordered) say(describe(plan));
      if (
        (plan.jump > 0n || plan.reopens) &&
        !(await confirm("This cannot be undone. Go ahead?", flags))
      ) {
        throw new Error("stopped, and nothing has changed");
      }
      const advanced = await advance();
      say(
        `Advanced "${name}" past ${past}. Servers that reach a node drop lower IDs within ` +
          "10 s. IDs in clients' caches are not recalled: restart clients that prefetch.",
      );
      if (advanced.closed) say("It stays closed. If no ID in use is above that, add --reopen.");
      await show(advanced, flags);
    }),
  );
}

function planOf(
  { name, highestMark, closed = false }: Sequence,
  { past, reopen = false }: Flags,
): Plan {
  const jump = past > highestMark ? past - highestMark : 0n;
  return { name, highestMark, past, jump, reopens: closed && reopen };
}

function describe({ name, highestMark, past, jump, reopens }: Plan): string {
  const move =
    jump > 0n
      ? `"${name}" goes from ${highestMark} to ${past}: a jump of ${grouped(jump)}.`
      : `"${name}" has reserved up to ${highestMark} already, so there is no jump.`;
  return reopens ? `${move} It opens again, so no ID above that may be in use.` : move;
}
