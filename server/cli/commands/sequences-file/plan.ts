// Compares the sequences file with a cluster. The server judges each step in a dry run, so a plan
// that passes has met every rule.
import { messageOf, TicketdError } from "../../../../client/common/errors.js";
import { Code } from "../../../../client/common/reasons.js";
import type { Admin } from "../../../../client/index.js";
import { Sequence } from "../../../../proto/index.js";
import { epochMistake } from "../../input/layout-flags.js";
import { dashed } from "../../input/usage.js";
import { type Fields, flagsOf } from "../sequence/definition.js";
import { listProblems, type Wanted, withoutDashes } from "./read.js";

/** Enough to hide the round trips, and fewer than a server's connections to a node. */
const CALLS_AT_ONCE = 8;
/** What `sequence update` and `retire` can change. */
const SETTINGS = ["max", "workers", "headroom", "template", "retired"];
const PRESET_FIELDS = ["epoch", "bits", "tick", "counterFirst"];
/** What a field means by being absent from a sequence. */
const UNSET: Fields = {
  ...{ tick: "1ms", counterFirst: false, retired: false },
  ...{ zone: "UTC", yearStarts: "01-01", dayStarts: "00:00" },
};
/** With these the server refuses one sequence. With any other it cannot judge the file. */
const REFUSALS: number[] = [
  ...[Code.INVALID_ARGUMENT, Code.ALREADY_EXISTS, Code.FAILED_PRECONDITION, Code.OUT_OF_RANGE],
  Code.PERMISSION_DENIED,
];

export interface Step {
  readonly name: string;
  readonly action: "create" | "update";
  readonly details: string;
  /** Resolves to notes for the operator. */
  readonly take: () => Promise<string[]>;
}

/** Changes nothing. Throws with every change that cannot be made. */
export async function planOf(all: readonly Wanted[], admin: Admin): Promise<Step[]> {
  const existing = await admin.listSequences({ includeRetired: true });
  const byName = new Map(existing.map((sequence) => [sequence.name, sequence]));
  const outcomes = await inParallel(all, async (wanted) => {
    const sequence = byName.get(wanted.name);
    try {
      return await (sequence ? planUpdate(wanted, sequence, admin) : planCreation(wanted, admin));
    } catch (error) {
      if (error instanceof TicketdError && !REFUSALS.includes(error.code)) throw error;
      return `${wanted.where}: ${messageOf(error)}`;
    }
  });
  const problems = outcomes.filter((outcome) => typeof outcome === "string");
  if (problems.length > 0) throw new Error(listProblems(problems));
  return outcomes.filter((outcome) => typeof outcome === "object");
}

/** Resolves to the notes of all the steps. */
export async function takeSteps(steps: readonly Step[]): Promise<string[]> {
  const notes = await inParallel(steps, ({ name, take }) =>
    take().catch((cause: unknown) => {
      throw new Error(`"${name}": ${messageOf(cause)}. It is safe to apply the file again`, {
        cause,
      });
    }),
  );
  return notes.flat();
}

async function planCreation(wanted: Wanted, admin: Admin): Promise<Step> {
  const { name, flags, definition, secret } = wanted;
  const mistake = epochMistake(flags);
  if (mistake) throw new Error(withoutDashes(mistake));
  const options = { secret, past: flags.past };
  await admin.createSequence(definition, { ...options, dryRun: true });
  const take = async () => {
    await admin.createSequence(definition, options);
    if (flags.retired) await admin.updateSequence(name, { retired: true });
    return [];
  };
  return { name, action: "create", details: flags.strategy, take };
}

async function planUpdate(
  wanted: Wanted,
  sequence: Sequence,
  admin: Admin,
): Promise<Step | undefined> {
  const { name, flags, secret } = wanted;
  const differences = differencesOf(wanted, sequence);
  const describe = (keys: string[]) => keys.map((key) => differences.get(key)).join(", ");
  const fixed = [...differences.keys()].filter((key) => !SETTINGS.includes(key));
  if (fixed.length > 0 && !(await isOtherSpelling(fixed, wanted, sequence, admin))) {
    throw new Error(
      `"${name}" cannot change ${describe(fixed)}: a sequence is never redefined. Put that back, ` +
        "or give the new definition a new name, with `past` if it must go on above the old IDs",
    );
  }
  if (flags.past !== undefined && flags.past > sequence.highestMark) {
    throw new Error(
      `"${name}" exists, and past counts only at creation. Run \`ticketd sequence advance ${name} ` +
        `--past ${flags.past}\``,
    );
  }
  const settings = SETTINGS.filter((key) => differences.has(key));
  if (settings.length === 0 && !secret) return undefined;
  const { max, workers, headroom, template, retired } = flags;
  const changes = { max, workers, headroom, template, retired, secret };
  const { changed } = await admin.updateSequence(name, { ...changes, dryRun: true });
  if (!changed) return undefined;
  const take = async () =>
    (await admin.updateSequence(name, changes)).notes.map((note) => `${name}: ${note}`);
  return { name, action: "update", details: describe(settings), take };
}

/** By field, such as "max from 100 to 200". A field that the file leaves out is no difference. */
function differencesOf({ flags, definition }: Wanted, sequence: Sequence): Map<string, string> {
  const now = flagsOf(sequence);
  const asked = flagsOf({ ...Sequence.fromPartial(definition), retired: flags.retired });
  const mentioned = [...Object.keys(flags), ...(flags.preset ? PRESET_FIELDS : [])];
  return new Map(
    (asked.strategy === now.strategy ? mentioned : ["strategy"]).flatMap((key) => {
      const [from, to] = [now, asked].map((fields) => String(fields[key] ?? UNSET[key] ?? "none"));
      return from === to ? [] : [[key, `${dashed(key)} from ${from} to ${to}`]];
    }),
  );
}

/** Only the server knows that Asia/Calcutta is Asia/Kolkata, or that 4:00 is 04:00. */
async function isOtherSpelling(
  keys: string[],
  { name, flags }: Wanted,
  sequence: Sequence,
  admin: Admin,
): Promise<boolean> {
  const { template, ordered, gapless } = sequence;
  const spelt = Object.entries(flags).filter(
    ([key]) => keys.includes(key) && ["zone", "yearStarts", "dayStarts"].includes(key),
  );
  const old = ordered ?? gapless;
  if (!old || spelt.length < keys.length) return false;
  if (!old.dated && (ordered || keys.some((key) => key !== "zone"))) return false;
  const asked = Object.fromEntries(spelt);
  const options = old.dated ? { ...old, dated: { ...old.dated, ...asked } } : { ...old, ...asked };
  const definition = ordered
    ? { name, template, ordered: options }
    : { name, template, gapless: options };
  try {
    await admin.createSequence(definition, { dryRun: true });
    return true;
  } catch (error) {
    if (error instanceof TicketdError && error.reason === "DEFINITION_DIFFERS") return false;
    throw error;
  }
}

/** Results are in the order of the items. After a failure it starts no more. */
async function inParallel<Item, Result>(
  items: readonly Item[],
  work: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  // The loops share it, and the one that fails closes it for all.
  const queue = (function* () {
    yield* items.entries();
  })();
  const loop = async () => {
    for (const [at, item] of queue) results[at] = await work(item);
  };
  const loops = Array.from({ length: CALLS_AT_ONCE }, loop);
  await Promise.allSettled(loops);
  await Promise.all(loops);
  return results;
}
