import { type Command, Option } from "commander";
import {
  layoutOf,
  type PresetName,
  PRESETS,
  type SnowflakeLayout,
} from "../../../client/codec/layout.js";
import { decodeSnowflake } from "../../../client/codec/snowflake.js";
import { inspectUuid } from "../../../client/codec/uuid.js";
import { messageOf } from "../../../client/common/errors.js";
import { type ConnectFlags, withConnectFlags } from "../input/connect.js";
import { withSequence } from "../input/suggest.js";
import { DroppedDigits, ErrorTally } from "./decode/findings.js";
import type { Column } from "./decode/columns.js";
import { linesOf } from "./decode/lines.js";
import { type Found, idsInArguments, idsInLines, type ListOptions } from "./decode/read-ids.js";
import { strategyOf } from "./sequence/strategies.js";
import { formatOption, parseId, UUID_LIKE } from "../input/id-text.js";
import {
  epochMistake,
  type LayoutFlags,
  layoutOfFlags,
  layoutOptions,
} from "../input/layout-flags.js";
import { printLines, say, toJson } from "../output/output.js";
import { examples, UsageError } from "../input/usage.js";
import { wholeNumber } from "../input/values.js";

interface Flags extends ConnectFlags, LayoutFlags, ListOptions {
  sequence?: string;
  json?: boolean;
}

export function addDecode(program: Command): void {
  const command = program
    .command("decode")
    .summary("show the fields of Snowflake IDs and UUIDs")
    .description(
      "Shows the fields of Snowflake IDs and UUIDs, a line each. With no IDs it reads a list, a " +
        "CSV table or a JSON array from stdin. An ID that cannot be read is reported, and the " +
        "exit code is then 1.",
    )
    .argument("[id...]");
  const layout = layoutOptions(Object.keys(PRESETS) as PresetName[]);
  for (const option of layout) command.addOption(option);
  command
    .addOption(
      new Option("--sequence <name>", "ask a server for this sequence's layout").conflicts(
        layout.map((option) => option.attributeName()),
      ),
    )
    .addOption(formatOption("how the IDs are written"))
    .option("--column <column>", "a table's column of IDs: from 1, or its heading", parseColumn)
    .option("--json", "print a JSON array")
    .addHelpText(
      "after",
      examples(
        "decode 1541815603606036480 --preset twitter",
        "decode 017f22e2-79b0-7cc3-98c4-dc0c0c07398f --json",
        "decode --preset sonyflake --column 2 < orders.csv",
        "next --count 3 | ticketd decode",
      ),
    );
  withConnectFlags(command).action(async (ids: string[], flags: Flags) => {
    if (ids.length === 0 && process.stdin.isTTY) {
      throw new UsageError("give IDs as arguments, or pipe them in, one a line");
    }
    const layout = await layoutFor(flags);
    const fromStdin = ids.length === 0 || ids.join() === "-";
    const found = fromStdin
      ? idsInLines(linesOf(process.stdin), flags)
      : idsInArguments(ids, flags);
    await printAll(found, layout, flags);
  });
}

function parseColumn(text: string): Column {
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
  const [strategy] = strategyOf(sequence);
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
