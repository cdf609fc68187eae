import { TicketdError } from "../common/errors.js";
import { checkId } from "../common/limits.js";
import { layoutOf, type LayoutOptions, type PresetName, totalBits } from "./layout.js";
import { endToUnixMs, type Time, toUnixMs } from "./time.js";

export interface SnowflakeFields {
  /** With a tick longer than 1 ms, the start of the tick. */
  time: Date;
  datacenter: number;
  worker: number;
  counter: number;
}

/** Splits an ID into its fields. Without a layout, it uses that of the `default` sequence. */
export function decodeSnowflake(id: bigint, layout?: LayoutOptions | PresetName): SnowflakeFields {
  const { epochMs, bits, tickMs = 1, counterFirst } = layoutOf(layout);
  checkId(id, 2n ** BigInt(totalBits(bits)) - 1n);
  const field = (shift: number, width: number) =>
    Number(BigInt.asUintN(width, id >> BigInt(shift)));
  const time = new Date(epochMs + tickMs * field(totalBits(bits) - bits.time, bits.time));
  if (Number.isNaN(time.getTime())) {
    throw new TicketdError("INVALID_ID", `the time in ${id} is beyond any date. Check the layout`);
  }
  const workerShift = counterFirst ? 0 : bits.counter;
  const counterShift = counterFirst ? bits.datacenter + bits.worker : 0;
  return {
    time,
    datacenter: field(workerShift + bits.worker, bits.datacenter),
    worker: field(workerShift, bits.worker),
    counter: field(counterShift, bits.counter),
  };
}

/**
 * The lowest and highest ID whose time is from `from` to `to`, both included: the bounds for a SQL
 * `BETWEEN`. The span is widened to whole ticks, and cut to the layout's lifetime. `to` cannot
 * be a bare day, which could mean its start or its end.
 */
export function snowflakeRange(
  from: Time,
  to: Time,
  layout?: LayoutOptions | PresetName,
): { min: bigint; max: bigint } {
  const { epochMs, bits, tickMs = 1 } = layoutOf(layout);
  const [fromMs, toMs] = [toUnixMs(from, "from"), endToUnixMs(to, "to")];
  const tickAt = (unixMs: number) => Math.floor((unixMs - epochMs) / tickMs);
  const first = Math.max(0, tickAt(fromMs));
  const last = Math.min(2 ** bits.time - 1, tickAt(toMs));
  if (fromMs > toMs || first > last) {
    throw new TicketdError(
      "INVALID_ARGUMENT",
      "the span holds no IDs: it runs backwards, or lies outside the layout's lifetime, which " +
        `starts at ${new Date(epochMs).toISOString()}`,
    );
  }
  const shift = BigInt(totalBits(bits) - bits.time);
  return { min: BigInt(first) << shift, max: ((BigInt(last) + 1n) << shift) - 1n };
}
