import { type Command, Option } from "commander";
import { formatBits, layoutOf, type SnowflakeBits } from "../../client/codec/layout.js";
import type { Sequence, SequenceOptions } from "../../client/index.js";
import { type ConnectFlags, withClient, withConnectFlags } from "./connect.js";
import { printJson, printTable, say } from "./output.js";
import { examples, UsageError } from "./usage.js";
import { duration, oneOf, wholeBigint } from "./values.js";

type Flags = ConnectFlags & { json?: boolean };

interface CreateFlags extends Flags {
  strategy: "snowflake" | "auto-increment";
  preset?: "twitter" | "js-safe";
  epoch?: string;
  bits?: string;
  workers?: string;
  maxWindow?: number;
  start?: bigint;
  max?: bigint;
}

const NAMED_MAXIMA = new Map([
  ["int32", 2n ** 31n - 1n],
  ["js-safe", 2n ** 53n - 1n],
]);

export function addSequence(program: Command): void {
  const sequence = program
    .command("sequence")
    .description("create, list, show and advance sequences")
    .addHelpText(
      "after",
      examples("sequence create orders --strategy auto-increment", "sequence list"),
    );
  const subcommand = (name: string, description: string, ...commands: string[]) =>
    sequence
      .command(name)
      .description(description)
      .option("--json", "print JSON")
      .addHelpText("after", examples(...commands.map((command) => `sequence ${command}`)));

  const create = subcommand(
    "create <name>",
    "create a sequence, which is never redefined or deleted",
    "create orders --strategy auto-increment --start 1000",
    "create events --strategy snowflake --preset js-safe",
  )
    .addOption(
      new Option("--strategy <strategy>", "snowflake or auto-increment")
        .argParser(oneOf("snowflake", "auto-increment"))
        .makeOptionMandatory(),
    )
    .optionsGroup("Snowflake:")
    .option("--preset <name>", "twitter or js-safe; other flags win", oneOf("twitter", "js-safe"))
    .option("--epoch <time>", "a date, RFC 3339 with a zone, or Unix ms; default 2026-01-01")
    .option("--bits <widths>", "TIME/DATACENTER/WORKER/COUNTER; default 41/5/5/12")
    .option("--workers <list>", "the worker numbers it may use, such as 0-31,44-1023")
    .option(
      "--max-window <duration>",
      "the longest a worker number is held without asking; default 5m",
      duration({ min: 1000, max: 86_400_000 }),
    )
    .optionsGroup("Auto-increment:")
    .option("--start <id>", "no ID is below it; default 1", wholeBigint(1n))
    .option(
      "--max <id>",
      "no ID is above it: a number, int32 or js-safe",
      (text) => NAMED_MAXIMA.get(text.trim().toLowerCase()) ?? wholeBigint(1n)(text),
    );
  withConnectFlags(create).action((name: string, flags: CreateFlags) =>
    withClient(flags, async ({ admin }) => {
      const { sequence, created } = await admin.createSequence(definitionOf(name, flags));
      say(created ? `Created sequence "${name}".` : `Sequence "${name}" exists already, as asked.`);
      await show(sequence, flags);
    }),
  );

  withConnectFlags(subcommand("list", "list the sequences", "list")).action((flags: Flags) =>
    withClient(flags, async ({ admin }) => {
      const all = (await admin.listSequences()).map(fieldsOf);
      if (flags.json) return printJson(all);
      const rows = all.map(({ name, strategy, ...rest }) => {
        const pairs = Object.entries(rest).filter(([key]) => key !== "ceiling");
        return [name, strategy, pairs.map((pair) => pair.join("=")).join(" ")];
      });
      await printTable(["NAME", "STRATEGY", "DETAILS"], rows);
    }),
  );

  withConnectFlags(subcommand("show <name>", "show one sequence", "show orders")).action(
    (name: string, flags: Flags) =>
      withClient(flags, async ({ admin }) => show(await admin.getSequence(name), flags)),
  );

  const advance = subcommand(
    "advance <name>",
    "move an auto-increment sequence past a value",
    "advance orders --past 5000000",
  ).requiredOption("--past <id>", "later IDs are above it", wholeBigint(0n));
  withConnectFlags(advance).action((name: string, flags: Flags & { past: bigint }) =>
    withClient(flags, async ({ admin }) => {
      const advanced = await admin.advanceSequence(name, flags.past);
      say(
        `Advanced "${name}" past ${flags.past}. Servers that reach a node drop lower IDs within ` +
          "10 s. IDs in clients' caches are not recalled: restart clients that prefetch.",
      );
      await show(advanced, flags);
    }),
  );
}

function definitionOf(name: string, flags: CreateFlags): SequenceOptions {
  const { strategy, preset, epoch, bits, workers, maxWindow, start, max } = flags;
  const foreign =
    strategy === "snowflake"
      ? { start, max }
      : { preset, epoch, bits, workers, "max-window": maxWindow };
  const [flag] = Object.entries(foreign).find(([, value]) => value !== undefined) ?? [];
  if (flag) throw new UsageError(`--${flag} does not apply to --strategy ${strategy}`);
  if (strategy === "auto-increment") return { name, autoIncrement: { start, max } };
  const layout = layoutOf({ preset, epoch, bits }, 63);
  const window = maxWindow && {
    seconds: BigInt(Math.floor(maxWindow / 1000)),
    nanos: (maxWindow % 1000) * 1e6,
  };
  return {
    name,
    snowflake: {
      epoch: new Date(layout.epochMs),
      bits: layout.bits,
      workers,
      maxWindow: window || undefined,
    },
  };
}

function fieldsOf({ name, snowflake, autoIncrement, highestMark, ceiling }: Sequence) {
  if (!snowflake) {
    return { name, strategy: "auto-increment", ...autoIncrement, highestMark, ceiling };
  }
  const { epoch, bits, workers, maxWindow = { seconds: 0n, nanos: 0 } } = snowflake;
  return {
    name,
    strategy: "snowflake",
    epoch: epoch?.toISOString(),
    bits: formatBits(bits as SnowflakeBits),
    workers,
    maxWindow: `${Number(maxWindow.seconds) + maxWindow.nanos / 1e9}s`,
  };
}

function show(sequence: Sequence, { json }: Flags): Promise<void> {
  const fields = fieldsOf(sequence);
  if (json) return printJson(fields);
  return printTable(
    [],
    Object.entries(fields).map(([key, value]) => [key, String(value)]),
  );
}
