// The flags that define a sequence. The sequences file has the same names.
import { Option } from "commander";
import type { SequenceOptions } from "../../../../client/index.js";
import { layoutOptions } from "../../input/layout-flags.js";
import { flagOf } from "../../input/settings.js";
import { readLines } from "../../input/text-file.js";
import { UsageError } from "../../input/usage.js";
import { duration, oneOf, wholeBigint, wholeNumber } from "../../input/values.js";
import { HELP, parseMax } from "./flags.js";
import { STRATEGIES, STRATEGY_NAMES, type StrategyName } from "./strategies.js";
import type { DefinitionFlags } from "./strategy.js";

export interface CreationFlags extends DefinitionFlags {
  strategy: StrategyName;
  template?: string;
  secretFile?: string;
  past?: bigint;
}

export function creationOptions(): Option[] {
  const option = (flags: string, help: string, parse?: (text: string) => unknown) =>
    parse ? new Option(flags, help).argParser(parse) : new Option(flags, help);
  const group = (heading: string, ...options: Option[]) =>
    options.map((option) => option.helpGroup(heading));
  const trimmed = (text: string) => text.trim();
  return [
    option(
      "--strategy <strategy>",
      STRATEGY_NAMES.join(", "),
      oneOf(...STRATEGY_NAMES),
    ).makeOptionMandatory(),
    option("--template <template>", HELP.template),
    option("--secret-file <file>", HELP.secretFile),
    option("--past <id>", "IDs up to this are in use already", wholeBigint(0n)),
    ...group(
      "Snowflake:",
      // Discord's layout has 64 bits, and a sequence has at most 63.
      ...layoutOptions(["twitter", "js-safe", "sonyflake", "instagram", "mastodon"]),
      option("--workers <list>", HELP.workers),
      option(
        "--max-window <duration>",
        "the longest a worker number is held without asking; default 5m",
        duration({ min: 1000, max: 86_400_000 }),
      ),
    ),
    ...group(
      "Auto-increment, ordered and gapless:",
      option("--start <id>", "no ID is below it; default 1", wholeBigint(1n)),
      option("--max <id>", HELP.max, parseMax),
    ),
    ...group("Auto-increment:", option("--headroom <count>", HELP.headroom, wholeBigint(1n))),
    ...group(
      "Ordered and gapless:",
      option(
        "--dated <period>",
        "the counter restarts each day, month or year",
        oneOf("day", "month", "year"),
      ),
      option("--zone <name>", "the date's time zone, such as Asia/Seoul; default UTC", trimmed),
    ),
    ...group(
      "Ordered:",
      option(
        "--digits <count>",
        "the width of the counter after the date; default 6",
        wholeNumber({ min: 1, max: 11 }),
      ),
    ),
    ...group(
      "Gapless:",
      option("--year-starts <MM-DD>", "the year's first day; default 01-01", trimmed),
      option("--day-starts <HH:MM>", "when a day begins in the zone; default 00:00", trimmed),
    ),
  ];
}

export function definitionOf(name: string, flags: CreationFlags): SequenceOptions {
  const strategy = STRATEGIES[flags.strategy];
  const foreign = Object.values(STRATEGIES)
    .flatMap((other) => other.flags)
    .find((flag) => flags[flag] !== undefined && !strategy.flags.includes(flag));
  if (!foreign) return { ...strategy.define(name, flags), template: flags.template };
  throw new UsageError(`${flagOf(foreign)} does not apply to --strategy ${flags.strategy}`);
}

/** No message shows any of the file. */
export function secretOf(flags: { template?: string; secretFile?: string }): Buffer | undefined {
  if (flags.secretFile === undefined) return undefined;
  if (flags.template === undefined) throw new UsageError("--secret-file needs --template");
  const hex = readLines("--secret-file", flags.secretFile)
    .map(({ text }) => text)
    .join("")
    .replace(/^["']?(0x)?|["']$|\s/gi, "");
  if (/^([\da-f]{16}){2,4}$/i.test(hex)) return Buffer.from(hex, "hex");
  throw new UsageError(
    "--secret-file must hold 32, 48 or 64 digits of hex. `openssl rand -hex 32` makes such a key",
  );
}
