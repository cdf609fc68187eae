import type { Command } from "commander";
import { MAX_ID } from "../../../../client/common/limits.js";
import type { Sequence } from "../../../../client/index.js";
import { confirm, type ConfirmFlags, withConfirmFlags } from "../../input/confirm.js";
import { withConnectFlags } from "../../input/connect.js";
import { withSequence } from "../../input/suggest.js";
import { grouped, printJson, printLines, say } from "../../output/output.js";
import { UsageError } from "../../input/usage.js";
import { wholeBigint } from "../../input/values.js";
import { type SequenceFlags, subcommand } from "./flags.js";
import { show } from "./show.js";

type Flags = SequenceFlags & ConfirmFlags & { past: bigint };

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
  ).requiredOption("--past <id>", "later IDs are above it", wholeBigint(0n));
  withConnectFlags(withConfirmFlags(command)).action((name: string, flags: Flags) =>
    withSequence(name, flags, async ({ admin }) => {
      const plan = planOf(await admin.getSequence(name), flags.past);
      if (flags.dryRun) {
        await (flags.json ? printJson(plan) : printLines([describe(plan)]));
        say("This was a dry run, and nothing has changed.");
        return;
      }
      say(describe(plan));
      if (
        (plan.jump > 0n || plan.reopens) &&
        !(await confirm("This cannot be undone. Go ahead?", flags))
      ) {
        throw new Error("stopped, and nothing has changed");
      }
      const advanced = await admin.advanceSequence(name, flags.past);
      say(
        `Advanced "${name}" past ${flags.past}. Servers that reach a node drop lower IDs within ` +
          "10 s. IDs in clients' caches are not recalled: restart clients that prefetch.",
      );
      await show(advanced, flags);
    }),
  );
}

/** Refuses what the server would, so that a dry run does not promise it. */
function planOf(sequence: Sequence, past: bigint): Plan {
  const { name, snowflake, autoIncrement, ordered, highestMark, closed = false } = sequence;
  if (snowflake) {
    throw new Error(
      `sequence "${name}" is a Snowflake sequence; only auto-increment and ordered ones can be advanced`,
    );
  }
  const { max = MAX_ID } = autoIncrement ?? ordered ?? {};
  if (past >= max) {
    throw new UsageError(`--past must be below the sequence's maximum, ${max}; got ${past}`);
  }
  const jump = past > highestMark ? past - highestMark : 0n;
  return { name, highestMark, past, jump, reopens: closed };
}

function describe({ name, highestMark, past, jump, reopens }: Plan): string {
  const move =
    jump > 0n
      ? `"${name}" goes from ${highestMark} to ${past}: a jump of ${grouped(jump)}.`
      : `"${name}" has reserved up to ${highestMark} already, so there is no jump.`;
  return reopens ? `${move} It opens again, so no ID above that may be in use.` : move;
}
