// `sequence update`, `retire` and `advance`.
import { confirm, CONFIRM_FLAGS, DRY_RUN_ENDED } from "../../input/confirm.js";
import { sequenceCommand } from "../../input/connect.js";
import { flag, toggle, UsageError } from "../../input/usage.js";
import { wholeBigint } from "../../input/values.js";
import { grouped, printJson, printLines, say } from "../../output/output.js";
import { HELP, parseMax, secretOf } from "./definition.js";
import { show, warnAbout } from "./show.js";

export const update = sequenceCommand("update", {
  description: "change a sequence's settings; it needs every node",
  examples: [
    "sequence update orders --max js-safe --headroom 1,000,000",
    "sequence update events --workers 0-1023",
    "sequence update customers --template 'cus_{secret62:11}'",
  ],
  flags: {
    max: flag("<id>", `${HELP.max}; it only rises`, parseMax),
    workers: flag("<list>", HELP.workers),
    headroom: flag("<count>", HELP.headroom, wholeBigint(1n)),
    template: flag("<template>", HELP.template),
    secretFile: flag("<file>", HELP.secretFile),
  },
  async run({ admin }, flags, name) {
    const { max, workers, headroom, template } = flags;
    const secret = secretOf(flags);
    if ((max ?? workers ?? headroom ?? template) === undefined) {
      throw new UsageError("say what to change, with --max, --workers, --headroom or --template");
    }
    // To a server, an empty list means every number: also those of a fleet that was to be avoided.
    if (workers?.trim() === "")
      throw new UsageError("--workers is empty. Give a list, such as 0-1023");
    const changes = { max, workers, headroom, template, secret };
    const { sequence, changed, notes } = await admin.updateSequence(name, changes);
    if (changed) say(`Updated "${name}". Servers follow within 10 s.`);
    else say(`Sequence "${name}" has these settings already.`);
    for (const note of notes) say(`note: ${note}`);
    await show(sequence, flags);
    if (workers !== undefined) await warnAbout(sequence, admin);
  },
});

export const retire = sequenceCommand("retire", {
  description: "stop serving a sequence, which keeps its name and marks",
  examples: ["sequence retire ordrs", "sequence retire orders --undo"],
  flags: { undo: toggle("bring it back, above its old IDs") },
  async run({ admin }, { undo, json }, name) {
    const { sequence, changed, notes } = await admin.updateSequence(name, { retired: !undo });
    const wayBack = `To bring it back: ticketd sequence retire ${name} --undo`;
    if (!changed) say(`Sequence "${name}" is ${undo ? "not retired" : "retired already"}.`);
    else if (undo) say(`Brought "${name}" back. Servers serve it within 10 s.`);
    else say(`Retired "${name}". Servers refuse its calls within 10 s. ${wayBack}`);
    for (const note of notes) say(`note: ${note}`);
    await show(sequence, { json });
  },
});

export const advance = sequenceCommand("advance", {
  description: "move an auto-increment or ordered sequence past a value",
  examples: [
    "sequence advance orders --past 5000000 --dry-run",
    "sequence advance orders --past 5000000",
  ],
  flags: {
    past: flag("<id>", "later IDs are above it", wholeBigint(0n)).required(),
    reopen: toggle("open a closed sequence: no ID that is in use is above --past"),
    ...CONFIRM_FLAGS,
  },
  async run({ admin }, flags, name) {
    const { past, reopen, dryRun, yes: confirmJump, json } = flags;
    const { highestMark, closed, autoIncrement, ordered } = await admin.getSequence(name);
    // How many values that nobody has reserved are given up.
    const jump = past > highestMark ? past - highestMark : 0n;
    const reopens = Boolean(closed && reopen);
    const move =
      jump > 0n
        ? `"${name}" goes from ${highestMark} to ${past}: a jump of ${grouped(jump)}.`
        : `"${name}" has reserved up to ${highestMark} already, so there is no jump.`;
    const plan = reopens ? `${move} It opens again, so no ID above that may be in use.` : move;
    if (!dryRun) {
      // The others have no mark to describe, and the server says what to do with them.
      if (autoIncrement ?? ordered) say(plan);
      if (jump > 0n || reopens) await confirm("This cannot be undone. Go ahead?", flags);
    }
    // The server refuses a dry run as it would the real one.
    const advanced = await admin.advanceSequence(name, past, { reopen, dryRun, confirmJump });
    if (dryRun) {
      await (json ? printJson({ name, highestMark, past, jump, reopens }) : printLines([plan]));
      say(DRY_RUN_ENDED);
      return;
    }
    say(
      `Advanced "${name}" past ${past}. Servers that reach a node drop lower IDs within ` +
        "10 s. IDs in clients' caches are not recalled: restart clients that prefetch.",
    );
    if (advanced.closed) say("It stays closed. If no ID in use is above that, add --reopen.");
    await show(advanced, flags);
  },
});
