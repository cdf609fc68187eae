import { Argument } from "commander";
import {
  layoutOf,
  type PresetName,
  PRESETS,
  type SnowflakeLayout,
} from "../../../client/codec/layout.js";
import { decodeSnowflake } from "../../../client/codec/snowflake.js";
import { inspectUuid } from "../../../client/codec/uuid.js";
import { messageOf } from "../../../client/common/errors.js";
import { CONNECT_FLAGS, withSequence } from "../input/connect.js";
import { formatFlag, parseId, UUID_LIKE } from "../input/id-text.js";
import { epochMistake, layoutFlags, layoutOfFlags } from "../input/layout-flags.js";
import { command, flag, type Given, toggle, UsageError } from "../input/usage.js";
import { wholeNumber } from "../input/values.js";
import { grouped, printLines, say, toJson, warn } from "../output/output.js";
import { type Found, idsInArguments, idsInLines } from "./decode/read-ids.js";
import { linesOf } from "./decode/rows.js";
import { strategyOf } from "./sequence/definition.js";

const SHOWN_OF_A_KIND = 3;
/** The digits of a number that a spreadsheet keeps. */
const KEPT_DIGITS = 15;
/** Fewer zeros than this, over all the IDs, may well be chance. */
const TELLING_ZEROS = 4;

const LAYOUT_FLAGS = layoutFlags(Object.keys(PRESETS) as PresetName[]);
const FLAGS = {
  ...LAYOUT_FLAGS,
  sequence: flag("<name>", "ask a server for this sequence's layout").conflicts(
    ...Object.keys(LAYOUT_FLAGS),
  ),
  format: formatFlag("how the IDs are written"),
  column: flag("<column>", "a table's column of IDs: from 1, or its heading", parseColumn),
  json: toggle("print a JSON array"),
  ...CONNECT_FLAGS,
};
type Flags = Given<typeof FLAGS>;

export const decode = command("decode", {
  summary: "show the fields of Snowflake IDs and UUIDs",
  description:
    "Shows the fields of Snowflake IDs and UUIDs, a line each. With no IDs it reads a list, a " +
    "CSV table or a JSON array from stdin. An ID that cannot be read is reported, and the " +
    "exit code is then 1.",
  examples: [
    "decode 1541815603606036480 --preset twitter",
    "decode 017f22e2-79b0-7cc3-98c4-dc0c0c07398f --json",
    "decode --preset sonyflake --column 2 < orders.csv",
    "next --count 3 | ticketd decode",
  ],
  args: [new Argument("[id...]")],
  flags: FLAGS,
  async run(flags, ids: string[]) {
    if (ids.length === 0 && process.stdin.isTTY) {
      throw new UsageError("give IDs as arguments, or pipe them in, one a line");
    }
    const layout = await layoutFor(flags);
    const fromStdin = ids.length === 0 || ids.join() === "-";
    const found = fromStdin
      ? idsInLines(linesOf(process.stdin), flags)
      : idsInArguments(ids, flags);
    await printAll(found, layout, flags);
  },
});

function parseColumn(text: string): number | string {
  return /^[-+\d\s]*$/.test(text) ? wholeNumber({ min: 1, max: 10_000 })(text) : text.trim();
}

async function layoutFor(flags: Flags): Promise<SnowflakeLayout> {
  const name = flags.sequence;
  if (name === undefined) {
    const mistake = epochMistake(flags);
    if (mistake) throw new UsageError(mistake);
    return layoutOfFlags(flags, 64);
  }
  const sequence = await withSequence(name, flags, ({ admin }) => admin.getSequence(name));
  if (sequence.snowflake) return layoutOf(sequence.snowflake);
  const strategy = strategyOf(sequence);
  throw new Error(`sequence "${name}" is ${strategy}, so its IDs have no fields to decode`);
}

async function printAll(
  all: AsyncIterable<Found> | Iterable<Found>,
  layout: SnowflakeLayout,
  flags: Flags,
): Promise<void> {
  const [errors, droppedDigits] = [new ErrorTally(), new DroppedDigits()];
  let printed = 0;
  for await (const found of all) {
    if ("note" in found) {
      say(`note: ${found.where}${found.note}`);
      continue;
    }
    try {
      if ("problem" in found) throw new Error(found.problem);
      const id = UUID_LIKE.test(found.id) ? found.id : parseId(found.id, flags.format);
      const described = describe(id, layout, flags);
      if (typeof id === "bigint" && flags.format === "decimal") droppedDigits.see(id);
      await printLines([flags.json ? `${printed++ === 0 ? "[" : ","}${described}` : described]);
    } catch (error) {
      errors.report(found.where, messageOf(error));
      process.exitCode = 1;
    }
  }
  if (flags.json) await printLines([printed === 0 ? "[]" : "]"]);
  errors.end();
  droppedDigits.end();
}

/** A string is a UUID. */
function describe(id: bigint | string, layout: SnowflakeLayout, { json }: Flags): string {
  const fields = typeof id === "string" ? inspectUuid(id) : { id, ...decodeSnowflake(id, layout) };
  if (json) return toJson(fields);
  return Object.entries(fields)
    .map(([key, value]: [string, unknown], index) => {
      const shown = value instanceof Date ? value.toISOString() : String(value);
      return index === 0 ? shown : `${key}=${shown}`;
    })
    .join("  ");
}

/** Reports the first few errors of each kind, and counts the rest. */
class ErrorTally {
  readonly #kinds = new Map<string, number>();
  #shown = 0;
  #all = 0;

  report(where: string, message: string): void {
    const kind = message.replace(/"(\\.|[^"\\])*"|\d+/g, "");
    const count = (this.#kinds.get(kind) ?? 0) + 1;
    this.#kinds.set(kind, count);
    this.#all++;
    if (count > SHOWN_OF_A_KIND) return;
    this.#shown++;
    say(`error: ${where}${message}`);
  }

  end(): void {
    const more = this.#all - this.#shown;
    if (more > 0) say(`error: ${grouped(more)} more like these, ${grouped(this.#all)} in all`);
  }
}

/** A spreadsheet that takes IDs for numbers writes zeros in the place of their last digits. */
class DroppedDigits {
  #zeros = 0;
  #onlyZeros = true;

  see(id: bigint): void {
    const rest = String(id).slice(KEPT_DIGITS);
    this.#zeros += rest.length;
    this.#onlyZeros &&= Number(rest) === 0;
  }

  end(): void {
    if (!this.#onlyZeros || this.#zeros < TELLING_ZEROS) return;
    warn(
      `every ID has only zeros after its first ${KEPT_DIGITS} digits. Most likely a spreadsheet has ` +
        "dropped the others, and the workers and counters are wrong. Export the IDs again, with " +
        "their column as text",
    );
  }
}
