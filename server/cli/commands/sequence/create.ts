import type { Command } from "commander";
import type { Admin } from "../../../../client/index.js";
import { type ConfirmFlags, DRY_RUN_ENDED } from "../../input/confirm.js";
import { withClient, withConnectFlags } from "../../input/connect.js";
import { epochMistake } from "../../input/layout-flags.js";
import { UsageError } from "../../input/usage.js";
import { say } from "../../output/output.js";
import { type CreationFlags, creationOptions, definitionOf, secretOf } from "./definition.js";
import { type SequenceFlags, subcommand } from "./flags.js";
import { showAndExplain, warnAbout } from "./show.js";

type Flags = SequenceFlags & CreationFlags & ConfirmFlags;

export function addCreate(sequence: Command): void {
  const command = subcommand(
    sequence,
    "create <name>",
    "create a sequence, which is never redefined or deleted",
    "create orders --strategy auto-increment --start 1000",
    "create events --strategy snowflake --preset js-safe",
    "create tickets --strategy ordered --dated day --zone Asia/Seoul",
    "create invoices --strategy gapless --dated year --template 'INV-{yyyy}-{n:6}'",
  )
    .option("--dry-run", "print what it would be, and create nothing")
    .option("-y, --yes", "allow a --past that leaves under a tenth of the range");
  for (const option of creationOptions()) command.addOption(option);
  withConnectFlags(command).action(create);
}

export function addAllowNew(sequence: Command): void {
  const command = sequence
    .command("allow-new")
    .summary("allow new names again, after a recovery with no survivor")
    .description(
      "Allows new names again, after a recovery with no survivor. First create each sequence " +
        "that the backup lacked with `sequence create --past`, or it would start again.",
    );
  withConnectFlags(command).action((flags: SequenceFlags) =>
    withClient(flags, async ({ admin }) => {
      const { changed } = await admin.allowNewSequences();
      say(changed ? "New names are allowed." : "New names were not held.");
    }),
  );
}

function create(name: string, flags: Flags): Promise<void> {
  const definition = definitionOf(name, flags);
  const { past, dryRun, yes: confirmJump } = flags;
  const options = { past, dryRun, confirmJump, secret: secretOf(flags) };
  return withClient(flags, async ({ admin }) => {
    await checkEpoch(name, flags, admin);
    const { sequence, created, changedSince } = await admin.createSequence(definition, options);
    if (created) say(`${dryRun ? "This would create" : "Created"} sequence "${name}".`);
    else if (!changedSince) say(`Sequence "${name}" exists already, as asked.`);
    else say(`Sequence "${name}" was created as asked, and has changed since: ${changedSince}.`);
    await showAndExplain(sequence, flags);
    await warnAbout(sequence, admin);
    if (dryRun) say(DRY_RUN_ENDED);
  });
}

/** A sequence that was once created with such an epoch stays good, and so does its script. */
async function checkEpoch(name: string, flags: Flags, admin: Admin): Promise<void> {
  const mistake = epochMistake(flags);
  if (!mistake) return;
  const existing = await admin.getSequence(name).catch(() => undefined);
  if (existing?.snowflake?.epoch?.getTime() !== Number(flags.epoch)) throw new UsageError(mistake);
}
