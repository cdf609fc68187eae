// `sequence apply` and `sequence export`. What they need is loaded as they run, so that other
// commands start without it.
import { Argument } from "commander";
import { DRY_RUN_ENDED } from "../../input/confirm.js";
import { clientCommand } from "../../input/connect.js";
import { dashed, JSON_FLAG, toggle } from "../../input/usage.js";
import { grouped, printable, printJson, printLines, say } from "../../output/output.js";
import { flagsOf } from "./definition.js";

const NO_BACKUP =
  "This holds no marks and no secrets, and is no backup: on another cluster, each sequence starts again.";

export const apply = clientCommand("apply", {
  description: "create and update the sequences of a YAML file, and leave the others alone",
  examples: ["sequence apply sequences.yml --dry-run", "sequence apply sequences.yml"],
  args: [new Argument("<file>")],
  flags: {
    ...JSON_FLAG,
    dryRun: toggle("print the plan, and change nothing"),
    check: toggle("the same, but exit 1 if anything would change").conflicts("dryRun"),
  },
  async run({ admin }, flags, file: string) {
    const { readSequencesFile } = await import("../sequences-file/read.js");
    const { planOf, takeSteps } = await import("../sequences-file/plan.js");
    const wanted = readSequencesFile("the sequences file", file === "-" ? "/dev/stdin" : file);
    const steps = await planOf(wanted, admin);
    await (flags.json
      ? printJson(steps)
      : printLines(steps.map((step) => printable(`${step.action} ${step.name}: ${step.details}`))));
    const countOf = (action: string) =>
      grouped(steps.filter((step) => step.action === action).length);
    const [creates, updates] = [countOf("create"), countOf("update")];
    const same = grouped(wanted.length - steps.length);
    if (flags.dryRun ?? flags.check) {
      say(`${creates} to create, ${updates} to update, ${same} as in the file. ${DRY_RUN_ENDED}`);
      if (flags.check && steps.length > 0) process.exitCode = 1;
      return;
    }
    for (const note of await takeSteps(steps)) say(`note: ${note}`);
    say(`${creates} created, ${updates} updated, ${same} as in the file already.`);
  },
});

export const exportAll = clientCommand("export", {
  description: "print every sequence as `apply` reads it, with no marks and no secrets",
  examples: ["sequence export > sequences.yml"],
  async run({ admin }) {
    const { stringify } = await import("yaml");
    // With `compat`, other programs' readers too take 04:00 for text.
    const options = { compat: "yaml-1.1", lineWidth: 0 };
    const entries = (await admin.listSequences({ includeRetired: true })).map((sequence) => {
      const fields = Object.entries(flagsOf(sequence))
        .filter(([, value]) => value !== undefined && value !== "")
        .map(([key, value]) => [dashed(key), value] as const);
      return stringify({ [sequence.name]: Object.fromEntries(fields) }, options).trimEnd();
    });
    await printLines([`# ${NO_BACKUP}`, ...(entries.length > 0 ? entries : ["{}"])]);
    if (!process.stdout.isTTY) say(`note: ${NO_BACKUP}`);
  },
});
