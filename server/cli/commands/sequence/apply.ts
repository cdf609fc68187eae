// `sequence apply` and `sequence export`. What they need is loaded as they run, so that other
// commands start without it.
import { type Command, Option } from "commander";
import { DRY_RUN_ENDED } from "../../input/confirm.js";
import { withClient, withConnectFlags } from "../../input/connect.js";
import { examples } from "../../input/usage.js";
import { grouped, printable, printJson, printLines, say } from "../../output/output.js";
import { type SequenceFlags, subcommand } from "./flags.js";

type Flags = SequenceFlags & { dryRun?: boolean; check?: boolean };

export function addApply(sequence: Command): void {
  const command = subcommand(
    sequence,
    "apply <file>",
    "create and update the sequences of a YAML file, and leave the others alone",
    "apply sequences.yml --dry-run",
    "apply sequences.yml",
  )
    .option("--dry-run", "print the plan, and change nothing")
    .addOption(
      new Option("--check", "the same, but exit 1 if anything would change").conflicts("dryRun"),
    );
  withConnectFlags(command).action(apply);
}

export function addExport(sequence: Command): void {
  const command = sequence
    .command("export")
    .description("print every sequence as `apply` reads it, with no marks and no secrets")
    .addHelpText("after", examples("sequence export > sequences.yml"));
  withConnectFlags(command).action((flags: SequenceFlags) =>
    withClient(flags, async ({ admin }) => {
      const { entryOf, NO_BACKUP } = await import("../sequences-file/write.js");
      const all = await admin.listSequences({ includeRetired: true });
      await printLines([`# ${NO_BACKUP}`, ...(all.length > 0 ? all.map(entryOf) : ["{}"])]);
      if (!process.stdout.isTTY) say(`note: ${NO_BACKUP}`);
    }),
  );
}

async function apply(file: string, flags: Flags): Promise<void> {
  const { readSequencesFile } = await import("../sequences-file/read.js");
  const { planOf, takeSteps } = await import("../sequences-file/plan.js");
  const wanted = readSequencesFile("the sequences file", file === "-" ? "/dev/stdin" : file);
  await withClient(flags, async ({ admin }) => {
    const steps = await planOf(wanted, admin);
    await (flags.json
      ? printJson(steps)
      : printLines(steps.map((step) => printable(`${step.action} ${step.name}: ${step.details}`))));
    const created = steps.filter(({ action }) => action === "create").length;
    const [creates, updates, same] = [
      created,
      steps.length - created,
      wanted.length - steps.length,
    ].map(grouped);
    if (flags.dryRun ?? flags.check) {
      say(`${creates} to create, ${updates} to update, ${same} as in the file. ${DRY_RUN_ENDED}`);
      if (flags.check && steps.length > 0) process.exitCode = 1;
      return;
    }
    for (const note of await takeSteps(steps)) say(`note: ${note}`);
    say(`${creates} created, ${updates} updated, ${same} as in the file already.`);
  });
}
