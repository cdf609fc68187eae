// `sequence update` and `sequence retire`, which are one call.
import type { Command } from "commander";
import type { SequenceChanges } from "../../../../client/index.js";
import { withConnectFlags } from "../../input/connect.js";
import { withSequence } from "../../input/suggest.js";
import { say } from "../../output/output.js";
import { UsageError } from "../../input/usage.js";
import { wholeBigint } from "../../input/values.js";
import { secretOf } from "./definition.js";
import { HELP, parseMax, type SequenceFlags, subcommand } from "./flags.js";
import { show, warnAbout } from "./show.js";

type UpdateFlags = SequenceFlags & SequenceChanges & { secretFile?: string };

export function addUpdate(sequence: Command): void {
  const command = subcommand(
    sequence,
    "update <name>",
    "change a sequence's settings; it needs every node",
    "update orders --max js-safe --headroom 1,000,000",
    "update events --workers 0-1023",
    "update customers --template 'cus_{secret62:11}'",
  )
    .option("--max <id>", `${HELP.max}; it only rises`, parseMax)
    .option("--workers <list>", HELP.workers)
    .option("--headroom <count>", HELP.headroom, wholeBigint(1n))
    .option("--template <template>", HELP.template)
    .option("--secret-file <file>", HELP.secretFile);
  withConnectFlags(command).action((name: string, flags: UpdateFlags) => {
    const { max, workers, headroom, template } = flags;
    const secret = secretOf(flags);
    if ((max ?? workers ?? headroom ?? template) === undefined) {
      throw new UsageError("say what to change, with --max, --workers, --headroom or --template");
    }
    // To a server, an empty list means every number: also those of a fleet that was to be avoided.
    if (workers?.trim() === "")
      throw new UsageError("--workers is empty. Give a list, such as 0-1023");
    return update(name, { max, workers, headroom, template, secret }, flags, {
      changed: `Updated "${name}". Servers follow within 10 s.`,
      same: `Sequence "${name}" has these settings already.`,
    });
  });
}

export function addRetire(sequence: Command): void {
  const command = subcommand(
    sequence,
    "retire <name>",
    "stop serving a sequence, which keeps its name and marks",
    "retire ordrs",
    "retire orders --undo",
  ).option("--undo", "bring it back, above its old IDs");
  withConnectFlags(command).action((name: string, flags: SequenceFlags & { undo?: boolean }) => {
    const retiring = {
      changed:
        `Retired "${name}". Servers refuse its calls within 10 s. ` +
        `To bring it back: ticketd sequence retire ${name} --undo`,
      same: `Sequence "${name}" is retired already.`,
    };
    const undoing = {
      changed: `Brought "${name}" back. Servers serve it within 10 s.`,
      same: `Sequence "${name}" is not retired.`,
    };
    return update(name, { retired: !flags.undo }, flags, flags.undo ? undoing : retiring);
  });
}

function update(
  name: string,
  changes: SequenceChanges,
  flags: SequenceFlags,
  messages: { changed: string; same: string },
): Promise<void> {
  return withSequence(name, flags, async ({ admin }) => {
    const { sequence, changed, notes } = await admin.updateSequence(name, changes);
    say(changed ? messages.changed : messages.same);
    for (const note of notes) say(`note: ${note}`);
    await show(sequence, flags);
    if (changes.workers !== undefined) await warnAbout(sequence, admin);
  });
}
