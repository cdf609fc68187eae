import { Argument } from "commander";
import { DRY_RUN_ENDED } from "../input/confirm.js";
import { clientCommand, sequenceCommand } from "../input/connect.js";
import { epochMistake } from "../input/layout-flags.js";
import { command, JSON_FLAG, toggle, UsageError } from "../input/usage.js";
import { printJson, printLines, printTable, say } from "../output/output.js";
import { apply, exportAll } from "./sequence/apply.js";
import { advance, retire, update } from "./sequence/change.js";
import { DEFINITION_FLAGS, definitionOf, secretOf } from "./sequence/definition.js";
import { fieldsOf, rowOf, showAndExplain, warnAbout } from "./sequence/show.js";

const create = clientCommand("create", {
  description: "create a sequence, which is never redefined or deleted",
  examples: [
    "sequence create orders --strategy auto-increment --start 1000",
    "sequence create events --strategy snowflake --preset js-safe",
    "sequence create tickets --strategy ordered --dated day --zone Asia/Seoul",
    "sequence create invoices --strategy gapless --dated year --template 'INV-{yyyy}-{n:6}'",
  ],
  args: [new Argument("<name>")],
  flags: {
    ...JSON_FLAG,
    dryRun: toggle("print what it would be, and create nothing"),
    yes: toggle("allow a --past that leaves under a tenth of the range", "-y"),
    ...DEFINITION_FLAGS,
  },
  async run({ admin }, flags, name: string) {
    const definition = definitionOf(name, flags);
    const { past, dryRun, yes: confirmJump } = flags;
    const options = { past, dryRun, confirmJump, secret: secretOf(flags) };
    const mistake = epochMistake(flags);
    if (mistake) {
      // A sequence that was once created with such an epoch stays good, and so does its script.
      const { snowflake } = (await admin.getSequence(name).catch(() => undefined)) ?? {};
      if (snowflake?.epoch?.getTime() !== Number(flags.epoch)) throw new UsageError(mistake);
    }
    const { sequence, created, changedSince } = await admin.createSequence(definition, options);
    if (created) say(`${dryRun ? "This would create" : "Created"} sequence "${name}".`);
    else if (!changedSince) say(`Sequence "${name}" exists already, as asked.`);
    else say(`Sequence "${name}" was created as asked, and has changed since: ${changedSince}.`);
    await showAndExplain(sequence, flags);
    await warnAbout(sequence, admin);
    if (dryRun) say(DRY_RUN_ENDED);
  },
});

const list = clientCommand("list", {
  description: "list the sequences",
  examples: ["sequence list", "sequence list --all --json"],
  flags: { ...JSON_FLAG, all: toggle("list the retired ones too") },
  async run({ admin }, flags) {
    const all = await admin.listSequences({ includeRetired: flags.all });
    if (flags.json) return printJson(all.map(fieldsOf));
    await printTable(["NAME", "STRATEGY", "DETAILS"], all, rowOf);
  },
});

const show = sequenceCommand("show", {
  description: "show one sequence",
  examples: ["sequence show orders", "sequence show customers --secret > customers.key"],
  flags: { secret: toggle("print the key of its template's secret, which needs an admin") },
  async run({ admin }, flags, name) {
    const sequence = await admin.getSequence(name);
    if (!flags.secret) return showAndExplain(sequence, flags);
    const key = await admin.getSecret(name);
    if (!key) throw new Error(`sequence "${name}" has no template with a secret`);
    const secret = Buffer.from(key).toString("hex");
    await (flags.json ? printJson({ ...fieldsOf(sequence), secret }) : printLines([secret]));
  },
});

const allowNew = clientCommand("allow-new", {
  summary: "allow new names again, after a recovery with no survivor",
  description:
    "Allows new names again, after a recovery with no survivor. First create each sequence " +
    "that the backup lacked with `sequence create --past`, or it would start again.",
  async run({ admin }) {
    const { changed } = await admin.allowNewSequences();
    say(changed ? "New names are allowed." : "New names were not held.");
  },
});

export const sequence = command("sequence", {
  description: "create, show and change sequences",
  examples: ["sequence create orders --strategy auto-increment", "sequence list"],
  subcommands: [create, list, show, update, retire, advance, apply, exportAll, allowNew],
});
