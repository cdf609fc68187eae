import { quote, TicketdError } from "../common/errors.js";
import { type Time, toUnixMs } from "./time.js";

/** The widths of a Snowflake ID's fields, from the top down. */
export interface SnowflakeBits {
  readonly time: number;
  readonly datacenter: number;
  readonly worker: number;
  readonly counter: number;
}

export interface SnowflakeLayout {
  /** Time zero, in Unix milliseconds. */
  readonly epochMs: number;
  readonly bits: SnowflakeBits;
  /** The unit of the time bits, in whole milliseconds; at most 100 in a sequence. Absent, it is 1. */
  readonly tickMs?: number;
  /** Puts the counter above the datacenter and the worker. `bits` keeps its order. */
  readonly counterFirst?: boolean;
}

export const DEFAULT_LAYOUT: SnowflakeLayout = {
  epochMs: Date.UTC(2026, 0, 1),
  bits: { time: 41, datacenter: 5, worker: 5, counter: 12 },
};

export const PRESETS = {
  twitter: { ...DEFAULT_LAYOUT, epochMs: 1288834974657 },
  "js-safe": { ...DEFAULT_LAYOUT, bits: { time: 41, datacenter: 0, worker: 5, counter: 7 } },
  discord: { epochMs: 1420070400000, bits: { time: 42, datacenter: 5, worker: 5, counter: 12 } },
  sonyflake: {
    epochMs: Date.UTC(2014, 8, 1),
    bits: { time: 39, datacenter: 0, worker: 16, counter: 8 },
    tickMs: 10,
    counterFirst: true,
  },
  // The worker is the shard.
  instagram: { epochMs: 1314220021721, bits: { time: 40, datacenter: 0, worker: 13, counter: 10 } },
  // Only the time means anything in Mastodon's own IDs: their low 16 bits are a salted counter.
  mastodon: { epochMs: 0, bits: { time: 47, datacenter: 0, worker: 6, counter: 10 } },
} as const satisfies Record<string, SnowflakeLayout>;

export type PresetName = keyof typeof PRESETS;

/**
 * What is given wins over the preset, and the preset over the default. A layout itself fits, and so
 * does the `snowflake` field of a sequence.
 */
export interface LayoutOptions {
  readonly preset?: PresetName;
  readonly epoch?: Time;
  readonly epochMs?: number;
  /** The widths, or text such as "41/5/5/12". */
  readonly bits?: SnowflakeBits | string;
  readonly tickMs?: number;
  /** The tick as the API has it. */
  readonly tick?: { readonly seconds: bigint; readonly nanos: number };
  readonly counterFirst?: boolean;
}

/** Worker numbers and counters travel as int32. */
const MAX_FIELD_BITS = 30;
const MAX_TICK_MS = 100;
/** For the IDs of other systems, which are only decoded. */
const MAX_FOREIGN_TICK_MS = 3_600_000;

export function formatBits(bits: SnowflakeBits): string {
  return `${bits.time}/${bits.datacenter}/${bits.worker}/${bits.counter}`;
}

export function totalBits(bits: SnowflakeBits): number {
  return bits.time + bits.datacenter + bits.worker + bits.counter;
}

/** A sequence may use 63 bits, so that IDs stay positive; other systems' IDs may have 64. */
export function checkBits(bits: SnowflakeBits, maxTotal: 63 | 64): void {
  const refuse = (why: string) =>
    new TicketdError("INVALID_DEFINITION", `bits ${formatBits(bits)}: ${why}`);
  const widths = [bits.time - 1, bits.datacenter, bits.worker, bits.counter];
  if (!widths.every((width) => Number.isInteger(width) && width >= 0)) {
    throw refuse("widths are whole numbers, at least 1 for time and at least 0 for the rest");
  }
  if (totalBits(bits) > maxTotal) {
    throw refuse(`they add up to ${totalBits(bits)}, and the limit is ${maxTotal}`);
  }
  if (bits.datacenter + bits.worker > MAX_FIELD_BITS || bits.counter > MAX_FIELD_BITS) {
    throw refuse(`the counter, and datacenter plus worker, take at most ${MAX_FIELD_BITS} each`);
  }
}

export function checkTick(tickMs: number, maxMs = MAX_TICK_MS): void {
  if (Number.isInteger(tickMs) && tickMs >= 1 && tickMs <= maxMs) return;
  throw new TicketdError(
    "INVALID_DEFINITION",
    `tick must be whole milliseconds from 1ms to ${maxMs}ms; got ${tickMs}ms`,
  );
}

/** Reads `TIME/DATACENTER/WORKER/COUNTER`. `checkBits` judges the widths. */
export function parseBits(text: string): SnowflakeBits {
  const match = /^(\d+)\/(\d+)\/(\d+)\/(\d+)\/?$/.exec(text.replace(/\s*\/\s*/g, "/").trim());
  if (!match) {
    throw new TicketdError(
      "INVALID_DEFINITION",
      `bits must be TIME/DATACENTER/WORKER/COUNTER, such as 41/5/5/12; got ${quote(text)}`,
    );
  }
  const [time = 0, datacenter = 0, worker = 0, counter = 0] = match.slice(1).map(Number);
  return { time, datacenter, worker, counter };
}

/** Leaves `tickMs` and `counterFirst` out at their defaults, so that equal layouts look the same. */
export function layoutOf(
  options: LayoutOptions | PresetName = {},
  maxBits: 63 | 64 = 64,
): SnowflakeLayout {
  if (typeof options === "string") return layoutOf({ preset: options });
  const { preset, tick } = options;
  if (preset !== undefined && !Object.hasOwn(PRESETS, preset)) {
    throw new TicketdError(
      "INVALID_DEFINITION",
      `preset must be one of ${Object.keys(PRESETS).join(", ")}; got ${quote(preset)}`,
    );
  }
  const base: SnowflakeLayout = preset ? PRESETS[preset] : DEFAULT_LAYOUT;
  const bits = typeof options.bits === "string" ? parseBits(options.bits) : options.bits;
  if (bits) checkBits(bits, maxBits);
  const epochMs = toUnixMs(options.epoch ?? options.epochMs ?? base.epochMs, "epoch");
  const givenTickMs = tick ? Number(tick.seconds) * 1000 + tick.nanos / 1e6 : options.tickMs;
  const tickMs = givenTickMs ?? base.tickMs ?? 1;
  checkTick(tickMs, maxBits === 64 ? MAX_FOREIGN_TICK_MS : MAX_TICK_MS);
  return {
    epochMs,
    bits: bits ?? base.bits,
    ...(tickMs > 1 && { tickMs }),
    ...((options.counterFirst ?? base.counterFirst) && { counterFirst: true }),
  };
}
