// From the flags that define a sequence to its definition, and back. The sequences file has the same names.
import { formatBits, layoutOf } from "../../../../client/codec/layout.js";
import type { Sequence, SequenceOptions } from "../../../../client/index.js";
import { layoutFlags, layoutOfFlags } from "../../input/layout-flags.js";
import { readLines } from "../../input/text-file.js";
import { dashed, flag, type Given, under, UsageError } from "../../input/usage.js";
import { duration, oneOf, wholeBigint, wholeNumber } from "../../input/values.js";

/** Each strategy's field in the API's `Sequence`, and the flags that it takes. */
const STRATEGIES = {
  snowflake: {
    field: "snowflake",
    flags: ["preset", "epoch", "bits", "tick", "counterFirst", "workers", "maxWindow"],
  },
  "auto-increment": { field: "autoIncrement", flags: ["start", "max", "headroom"] },
  ordered: { field: "ordered", flags: ["start", "max", "dated", "zone", "digits"] },
  gapless: {
    field: "gapless",
    flags: ["start", "max", "dated", "zone", "yearStarts", "dayStarts"],
  },
} as const;

type Strategy = keyof typeof STRATEGIES;
const NAMES = Object.keys(STRATEGIES) as Strategy[];

/** By the numbers of `DatingPeriod`. Importing that would load gRPC for every command. */
export const PERIODS = ["unknown", "day", "month", "year"];

const NAMED_MAXIMA = new Map([
  ["int32", 2n ** 31n - 1n],
  ["js-safe", 2n ** 53n - 1n],
]);

export const HELP = {
  max: "no ID is above it: a number, int32 or js-safe",
  template: "how its IDs are written, such as INV-{yyyy}-{n:6}; it never changes",
  secretFile: "the key of the template's secret, in hex; default: a random one",
  workers: "the worker numbers it may use, such as 0-31,44-1023",
  headroom: "the most values used with a node down, and the most that a recovery skips",
};

export function parseMax(text: string): bigint {
  return NAMED_MAXIMA.get(text.trim().toLowerCase()) ?? wholeBigint(1n)(text);
}

const trimmed = (text: string) => text.trim();

export const DEFINITION_FLAGS = {
  strategy: flag("<strategy>", NAMES.join(", "), oneOf(...NAMES)).required(),
  template: flag("<template>", HELP.template),
  secretFile: flag("<file>", HELP.secretFile),
  past: flag("<id>", "IDs up to this are in use already", wholeBigint(0n)),
  ...under("Snowflake:", {
    // Discord's layout has 64 bits, and a sequence has at most 63.
    ...layoutFlags(["twitter", "js-safe", "sonyflake", "instagram", "mastodon"]),
    workers: flag("<list>", HELP.workers),
    maxWindow: flag(
      "<duration>",
      "the longest a worker number is held without asking; default 5m",
      duration({ min: 1000, max: 86_400_000 }),
    ),
  }),
  ...under("Auto-increment, ordered and gapless:", {
    start: flag("<id>", "no ID is below it; default 1", wholeBigint(1n)),
    max: flag("<id>", HELP.max, parseMax),
  }),
  ...under("Auto-increment:", { headroom: flag("<count>", HELP.headroom, wholeBigint(1n)) }),
  ...under("Ordered and gapless:", {
    dated: flag(
      "<period>",
      "the counter restarts each day, month or year",
      oneOf("day", "month", "year"),
    ),
    zone: flag("<name>", "the date's time zone, such as Asia/Seoul; default UTC", trimmed),
  }),
  ...under("Ordered:", {
    digits: flag(
      "<count>",
      "the width of the counter after the date; default 6",
      wholeNumber({ min: 1, max: 11 }),
    ),
  }),
  ...under("Gapless:", {
    yearStarts: flag("<MM-DD>", "the year's first day; default 01-01", trimmed),
    dayStarts: flag("<HH:MM>", "when a day begins in the zone; default 00:00", trimmed),
  }),
};

export type DefinitionFlags = Given<typeof DEFINITION_FLAGS>;

export function definitionOf(name: string, flags: DefinitionFlags): SequenceOptions {
  const { strategy, template, workers, start, max, headroom } = flags;
  const own: readonly string[] = STRATEGIES[strategy].flags;
  const foreign = Object.values(STRATEGIES)
    .flatMap((other) => other.flags)
    .find((key) => flags[key] !== undefined && !own.includes(key));
  if (foreign) {
    throw new UsageError(`--${dashed(foreign)} does not apply to --strategy ${strategy}`);
  }

  const { dated: period, zone, digits, yearStarts, dayStarts } = flags;
  const dated = period && { period: PERIODS.indexOf(period), zone, digits, yearStarts, dayStarts };
  switch (strategy) {
    case "snowflake": {
      const { epochMs, bits, tickMs, counterFirst } = layoutOfFlags(flags, 63);
      const [tick, maxWindow] = [tickMs, flags.maxWindow].map(durationOf);
      const snowflake = { epoch: new Date(epochMs), bits, tick, counterFirst, workers, maxWindow };
      return { name, template, snowflake };
    }
    case "auto-increment":
      return { name, template, autoIncrement: { start, max, headroom } };
    case "ordered":
      if (!dated && (zone ?? digits) !== undefined) {
        throw new UsageError("--zone and --digits need --dated day, month or year");
      }
      if (dated && (start ?? max) !== undefined) {
        throw new UsageError(
          "--start and --max do not apply with --dated: the date sets the range",
        );
      }
      return { name, template, ordered: { start, max, dated } };
    case "gapless":
      if (!dated && (yearStarts ?? dayStarts) !== undefined) {
        throw new UsageError("--year-starts and --day-starts need --dated day, month or year");
      }
      return { name, template, gapless: { start, max, ...(dated ? { dated } : { zone }) } };
  }
}

function durationOf(ms: number | undefined): { seconds: bigint; nanos: number } | undefined {
  if (ms === undefined) return undefined;
  return { seconds: BigInt(Math.floor(ms / 1000)), nanos: (ms % 1000) * 1e6 };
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

/** A newer server may have a strategy that this release does not know. */
export function strategyOf(sequence: Sequence): Strategy | "unknown" {
  return NAMES.find((name) => sequence[STRATEGIES[name].field]) ?? "unknown";
}

/** An undefined field is not shown. */
export type Fields = Record<string, string | number | bigint | boolean | undefined>;

/** What the flags of its strategy have set, in the form that they take. */
export function settingsOf({ snowflake, autoIncrement, ordered, gapless }: Sequence): Fields {
  if (snowflake) {
    const { epochMs, bits, tickMs, counterFirst } = layoutOf(snowflake);
    const { seconds = 0n, nanos = 0 } = snowflake.maxWindow ?? {};
    return {
      epoch: new Date(epochMs).toISOString(),
      bits: formatBits(bits),
      tick: tickMs && `${tickMs}ms`,
      counterFirst,
      workers: snowflake.workers,
      maxWindow: `${Number(seconds) + nanos / 1e9}s`,
    };
  }
  if (autoIncrement) return { ...autoIncrement };
  const { start, max, dated } = ordered ?? gapless ?? {};
  if (!dated) return { start, max, zone: gapless?.zone };
  const { period, zone, digits, yearStarts, dayStarts } = dated;
  const dating = { dated: PERIODS[period], zone, digits, yearStarts, dayStarts };
  return ordered ? dating : { start, max, ...dating };
}

/** Its entry in the sequences file. */
export function flagsOf(sequence: Sequence): Fields {
  const { name, template, retired } = sequence;
  const strategy = strategyOf(sequence);
  if (strategy !== "unknown") return { strategy, ...settingsOf(sequence), template, retired };
  throw new Error(`sequence "${name}" has a strategy that needs a newer ticketd command`);
}
