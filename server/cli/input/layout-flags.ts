// The flags that describe a Snowflake layout, for `sequence create` and `decode`.
import { InvalidArgumentError } from "commander";
import { layoutOf, type PresetName, type SnowflakeLayout } from "../../../client/codec/layout.js";
import { flag, type Given, toggle } from "./usage.js";
import { oneOf } from "./values.js";

type LayoutFlags = Given<ReturnType<typeof layoutFlags>>;

/** As milliseconds, a number below this is before March 1973. As seconds it is any year to 5000. */
const LEAST_LIKELY_EPOCH_MS = 1e11;

export function layoutFlags(presets: PresetName[]) {
  return {
    preset: flag("<name>", `${presets.join(", ")}; other flags win`, oneOf(...presets)),
    epoch: flag("<time>", "a date, RFC 3339 with a zone, or Unix ms; default 2026-01-01"),
    bits: flag("<widths>", "TIME/DATACENTER/WORKER/COUNTER; default 41/5/5/12"),
    tick: flag(
      "<duration>",
      "the unit of the time bits; default 1ms, and at most 100ms for a sequence",
      parseTick,
    ),
    counterFirst: toggle("the counter is above the worker number"),
  };
}

/** Not `duration`, which rounds: a layout is for good. The codec judges the range. */
function parseTick(text: string): number {
  const [, count, milli] = /^\s*(\d+) ?(m|milli)?(s|secs?|seconds?)\s*$/i.exec(text) ?? [];
  if (count) return Number(count) * (milli ? 1 : 1000);
  throw new InvalidArgumentError("It must be whole milliseconds with their unit, such as 10ms.");
}

export function layoutOfFlags(flags: LayoutFlags, maxBits: 63 | 64): SnowflakeLayout {
  const { preset, epoch, bits, tick, counterFirst } = flags;
  return layoutOf({ preset, epoch, bits, tickMs: tick, counterFirst }, maxBits);
}

/** Why `--epoch` is most likely not in milliseconds, if so. */
export function epochMistake({ epoch = "" }: LayoutFlags): string | undefined {
  const value = /^\s*\d+\s*$/.test(epoch) ? Number(epoch) : 0;
  if (value === 0 || value >= LEAST_LIKELY_EPOCH_MS) return undefined;
  const iso = (ms: number) => new Date(ms).toISOString();
  return (
    `--epoch takes Unix milliseconds, and ${value} would be ${iso(value)}. ` +
    `If it is in seconds, give ${value * 1000}, which is ${iso(value * 1000)}. ` +
    "Or give a date, such as 2015-01-01"
  );
}
