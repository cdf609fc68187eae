import { createInterface } from "node:readline";
import { type Command, Option } from "commander";
import { layoutOf, type PresetName, type SnowflakeLayout } from "../../client/codec/layout.js";
import { decodeSnowflake } from "../../client/codec/snowflake.js";
import { inspectUuid } from "../../client/codec/uuid.js";
import { messageOf } from "../../client/common/errors.js";
import { type ConnectFlags, withClient, withConnectFlags } from "./connect.js";
import { formatOption, type IdFormat, parseId } from "./id-text.js";
import { printLines, say, toJson } from "./output.js";
import { examples, UsageError } from "./usage.js";
import { oneOf } from "./values.js";

interface Flags extends ConnectFlags {
  preset?: PresetName;
  epoch?: string;
  bits?: string;
  sequence?: string;
  format: IdFormat;
  json?: boolean;
}

/** No ID is this long, so what is, or has four hyphens, was meant as a UUID. */
const UUID_LIKE = /^\{?[\da-f]{32}\}?$|^[^-]*(-[^-]+){4}$/i;

export function addDecode(program: Command): void {
  const command = program
    .command("decode")
    .summary("show the fields of Snowflake IDs and UUIDs")
    .description(
      "Shows the fields of Snowflake IDs and UUIDs, a line each. With no IDs it reads them from " +
        "stdin. One that cannot be read is reported, and the exit code is then 1.",
    )
    .argument("[id...]")
    .option(
      "--preset <name>",
      "twitter, js-safe or discord",
      oneOf("twitter", "js-safe", "discord"),
    )
    .option("--epoch <time>", "a date, RFC 3339 with a zone, or Unix ms; default 2026-01-01")
    .option("--bits <widths>", "TIME/DATACENTER/WORKER/COUNTER; default 41/5/5/12")
    .addOption(
      new Option("--sequence <name>", "ask a server for this sequence's layout").conflicts([
        "preset",
        "epoch",
        "bits",
      ]),
    )
    .addOption(formatOption("how the IDs are written"))
    .option("--json", "print a JSON array")
    .addHelpText(
      "after",
      examples(
        "decode 1541815603606036480 --preset twitter",
        "decode 017f22e2-79b0-7cc3-98c4-dc0c0c07398f --json",
        "next --count 3 | ticketd decode",
      ),
    );
  withConnectFlags(command).action(async (ids: string[], flags: Flags) => {
    const fromStdin = ids.length === 0 || ids.join() === "-";
    if (ids.length === 0 && process.stdin.isTTY) {
      throw new UsageError("give IDs as arguments, or pipe them in, one a line");
    }
    const layout =
      flags.sequence === undefined ? layoutOf(flags) : await lookUp(flags.sequence, flags);
    let [lineNumber, printed] = [0, 0];
    for await (const line of fromStdin ? createInterface({ input: process.stdin }) : ids) {
      lineNumber++;
      // Quotes and a trailing separator come with IDs that were copied from JSON or CSV.
      const text = line
        .trim()
        .replace(/^["']|["']?[,;]?$/g, "")
        .trim();
      if (text === "" && fromStdin) continue;
      try {
        const described = describe(text, layout, flags);
        await printLines([flags.json ? `${printed++ === 0 ? "[" : ","}${described}` : described]);
      } catch (error) {
        say(`error: ${fromStdin ? `line ${lineNumber}: ` : ""}${messageOf(error)}`);
        process.exitCode = 1;
      }
    }
    if (flags.json) await printLines([printed === 0 ? "[]" : "]"]);
  });
}

async function lookUp(name: string, flags: Flags): Promise<SnowflakeLayout> {
  const { snowflake } = await withClient(flags, ({ admin }) => admin.getSequence(name));
  if (snowflake) return layoutOf(snowflake);
  throw new Error(`sequence "${name}" is auto-increment, so its IDs have no fields to decode`);
}

function describe(text: string, layout: SnowflakeLayout, { format, json }: Flags): string {
  const id = UUID_LIKE.test(text) ? undefined : parseId(text, format);
  const fields = id === undefined ? inspectUuid(text) : { id, ...decodeSnowflake(id, layout) };
  if (json) return toJson(fields);
  return Object.entries(fields)
    .map(([key, value]: [string, unknown], index) => {
      const shown = value instanceof Date ? value.toISOString() : String(value);
      return index === 0 ? shown : `${key}=${shown}`;
    })
    .join("  ");
}
