import { formatBits, layoutOf, type SnowflakeLayout } from "../../../../client/codec/layout.js";
import { layoutOfFlags } from "../../input/layout-flags.js";
import { grouped } from "../../output/output.js";
import type { StrategyFlags } from "./strategy.js";

/** Beyond this, a date has no four-digit year, and may not fit a `Date`. */
const YEAR_10000_MS = Date.UTC(10_000, 0, 1);

export const snowflake: StrategyFlags = {
  field: "snowflake",
  flags: ["preset", "epoch", "bits", "tick", "counterFirst", "workers", "maxWindow"],

  define(name, flags) {
    const { epochMs, bits, tickMs, counterFirst } = layoutOfFlags(flags, 63);
    return {
      name,
      snowflake: {
        epoch: new Date(epochMs),
        bits,
        tick: durationOf(tickMs),
        counterFirst,
        workers: flags.workers,
        maxWindow: durationOf(flags.maxWindow),
      },
    };
  },

  fields({ snowflake }) {
    const { epochMs, bits, tickMs, counterFirst } = layoutOf(snowflake);
    const { seconds = 0n, nanos = 0 } = snowflake?.maxWindow ?? {};
    return {
      epoch: new Date(epochMs).toISOString(),
      bits: formatBits(bits),
      tick: tickMs && `${tickMs}ms`,
      counterFirst,
      workers: snowflake?.workers,
      maxWindow: `${Number(seconds) + nanos / 1e9}s`,
    };
  },

  moreFields: ({ snowflake }) => ({ ends: endOf(layoutOf(snowflake)) }),

  explain({ snowflake }) {
    const layout = layoutOf(snowflake);
    const end = endOf(layout);
    const rate = Math.floor((2 ** layout.bits.counter * 1000) / (layout.tickMs ?? 1));
    return [
      end
        ? `This layout ends on ${end.slice(0, 10)}: its time bits run out, and it gives no more IDs.`
        : "This layout lasts beyond the year 9999.",
      `Each server can give up to ${grouped(rate)} IDs a second.`,
    ];
  },

  warnings({ snowflake }) {
    // A server writes a list of several with a "-" or a ",".
    if (!/^\d+$/.test(snowflake?.workers ?? "")) return [];
    return [
      "this sequence has one worker number. Only one server can serve it at a time, through one " +
        "node, so it has no failover, and a restart stops it for up to its max-window. Give it " +
        "several, with --workers or with worker bits in --bits",
    ];
  },
};

function durationOf(ms: number | undefined): { seconds: bigint; nanos: number } | undefined {
  if (ms === undefined) return undefined;
  return { seconds: BigInt(Math.floor(ms / 1000)), nanos: (ms % 1000) * 1e6 };
}

/** The last millisecond that the time bits hold. */
function endOf({ epochMs, bits, tickMs = 1 }: SnowflakeLayout): string | undefined {
  const lastMs = epochMs + 2 ** bits.time * tickMs - 1;
  return lastMs < YEAR_10000_MS ? new Date(lastMs).toISOString() : undefined;
}
