import { type Command, Option } from "commander";
import type { Admin, SequenceOptions } from "../../../../client/index.js";
import { withClient, withConnectFlags } from "../../input/connect.js";
import { epochMistake, layoutOptions } from "../../input/layout-flags.js";
import { say } from "../../output/output.js";
import { flagOf } from "../../input/settings.js";
import { UsageError } from "../../input/usage.js";
import { duration, oneOf, wholeBigint, wholeNumber } from "../../input/values.js";
import { HELP, parseMax, type SequenceFlags, subcommand } from "./flags.js";
import { showAndExplain, warnAbout } from "./show.js";
import { STRATEGIES, STRATEGY_NAMES, type StrategyName } from "./strategies.js";
import type { DefinitionFlags } from "./strategy.js";

type Flags = SequenceFlags & DefinitionFlags & { strategy: StrategyName };

export function addCreate(sequence: Command): void {
  const command = subcommand(
    sequence,
    "create <name>",
    "create a sequence, which is never redefined or deleted",
    "create orders --strategy auto-increment --start 1000",
    "create events --strategy snowflake --preset js-safe",
    "create invoices --strategy ordered --dated day --zone Asia/Seoul",
  )
    .addOption(
      new Option("--strategy <strategy>", STRATEGY_NAMES.join(", "))
        .argParser(oneOf(...STRATEGY_NAMES))
        .makeOptionMandatory(),
    )
    .optionsGroup("Snowflake:");
  // Discord's layout has 64 bits, and a sequence has at most 63.
  const layout = layoutOptions(["twitter", "js-safe", "sonyflake", "instagram", "mastodon"]);
  for (const option of layout) command.addOption(option);
  command
    .option("--workers <list>", HELP.workers)
    .option(
      "--max-window <duration>",
      "the longest a worker number is held without asking; default 5m",
      duration({ min: 1000, max: 86_400_000 }),
    )
    .optionsGroup("Auto-increment and ordered:")
    .option("--start <id>", "no ID is below it; default 1", wholeBigint(1n))
    .option("--max <id>", HELP.max, parseMax)
    .optionsGroup("Auto-increment:")
    .option("--headroom <count>", HELP.headroom, wholeBigint(1n))
    .optionsGroup("Ordered:")
    .option(
      "--dated <period>",
      "IDs are a date and a counter, which restarts each day, month or year",
      oneOf("day", "month", "year"),
    )
    .option("--zone <name>", "the date's time zone, such as Asia/Seoul; default UTC")
    .option("--digits <count>", "the counter's width; default 6", wholeNumber({ min: 1, max: 11 }));
  withConnectFlags(command).action(create);
}

function create(name: string, flags: Flags): Promise<void> {
  const definition = definitionOf(name, flags);
  return withClient(flags, async ({ admin }) => {
    await checkEpoch(name, flags, admin);
    const { sequence, created } = await admin.createSequence(definition);
    say(created ? `Created sequence "${name}".` : `Sequence "${name}" exists already, as asked.`);
    await showAndExplain(sequence, flags);
    await warnAbout(sequence, admin);
  });
}

function definitionOf(name: string, flags: Flags): SequenceOptions {
  const strategy = STRATEGIES[flags.strategy];
  const foreign = Object.values(STRATEGIES)
    .flatMap((other) => other.flags)
    .find((flag) => flags[flag] !== undefined && !strategy.flags.includes(flag));
  if (!foreign) return strategy.define(name, flags);
  throw new UsageError(`${flagOf(foreign)} does not apply to --strategy ${flags.strategy}`);
}

/** A sequence that was once created with such an epoch stays good, and so does its script. */
async function checkEpoch(name: string, flags: Flags, admin: Admin): Promise<void> {
  const mistake = epochMistake(flags);
  if (!mistake) return;
  const existing = await admin.getSequence(name).catch(() => undefined);
  if (existing?.snowflake?.epoch?.getTime() !== Number(flags.epoch)) throw new UsageError(mistake);
}
