import { TicketdError } from "../common/errors.js";
import { checkId } from "../common/limits.js";
import { layoutOf, type LayoutOptions, type PresetName, totalBits } from "./layout.js";
import { type Time, toUnixMs } from "./time.js";

export interface SnowflakeFields {
  time: Date;
  datacenter: number;
  worker: number;
  counter: number;
}

/** Splits an ID into its fields. Without a layout, it uses that of the `default` sequence. */
export function decodeSnowflake(id: bigint, layout?: LayoutOptions | PresetName): SnowflakeFields {
  const { epochMs, bits } = layoutOf(layout);
  checkId(id, 2n ** BigInt(totalBits(bits)) - 1n);
  const field = (shift: number, width: number) =>
    Number(BigInt.asUintN(width, id >> BigInt(shift)));
  const time = new Date(epochMs + field(totalBits(bits) - bits.time, bits.time));
  if (Number.isNaN(time.getTime())) {
    throw new TicketdError("INVALID_ID", `the time in ${id} is beyond any date. Check the layout`);
  }
  return {
    time,
    datacenter: field(bits.counter + bits.worker, bits.datacenter),
    worker: field(bits.counter, bits.worker),
    counter: field(0, bits.counter),
  };
}

/**
 * The lowest and highest ID whose time is from `from` to `to`, both included: the bounds for a SQL
 * `BETWEEN`. The span is cut to the layout's lifetime.
 */
export function snowflakeRange(
  from: Time,
  to: Time,
  layout?: LayoutOptions | PresetName,
): { min: bigint; max: bigint } {
  const { epochMs, bits } = layoutOf(layout);
  const first = Math.max(0, toUnixMs(from, "from") - epochMs);
  const last = Math.min(2 ** bits.time - 1, toUnixMs(to, "to") - epochMs);
  if (first > last) {
    throw new TicketdError(
      "INVALID_ARGUMENT",
      "the span holds no IDs: it runs backwards, or lies outside the layout's lifetime, which " +
        `starts at ${new Date(epochMs).toISOString()}`,
    );
  }
  const shift = BigInt(totalBits(bits) - bits.time);
  return { min: BigInt(first) << shift, max: ((BigInt(last) + 1n) << shift) - 1n };
}
