import assert from "node:assert/strict";
import type { Block } from "../../../../client/common/blocks/block.js";
import { TicketdError } from "../../../../client/common/errors.js";
import { NEEDS_RESERVATION, type Shortage } from "../../serving/reserve.js";
import { lastTimeMs, type SnowflakeDefinition } from "./definition.js";

/** How far an ID's time may be ahead of the server's. */
export const MAX_LEAD_MS = 1000;
/** A request for more than a millisecond's worth stops short, leaving room for small ones. */
const BULK_LEAD_MS = 900;

/** A span of time, ends included, in which only this server uses a worker number. */
export interface Window {
  readonly worker: number;
  readonly startMs: number;
  readonly endMs: number;
}

/** Turns time into increasing Snowflake IDs, and only time inside the window that it was given. */
export class SnowflakeCursor {
  readonly perMs: number;
  readonly #definition: SnowflakeDefinition;
  readonly #timeShift: bigint;
  readonly #lastTimeMs: number;
  #window: Window | undefined;
  #workerField = 0n;
  /** The time and counter of the next ID. */
  #timeMs: number;
  #counter: number;

  /** `random` picks the first counter. */
  constructor(definition: SnowflakeDefinition, random: number) {
    const { bits } = definition;
    this.perMs = 2 ** bits.counter;
    this.#definition = definition;
    this.#timeShift = BigInt(bits.datacenter + bits.worker + bits.counter);
    this.#lastTimeMs = lastTimeMs(definition);
    this.#timeMs = definition.epochMs;
    this.#counter = Math.floor(random * this.perMs);
  }

  get window(): Window | undefined {
    return this.#window;
  }

  /** Moves on a millisecond, so that IDs still increase if the new number is lower, and none is 0. */
  changeOver(window: Window): void {
    this.#window = window;
    this.#workerField = BigInt(window.worker) << BigInt(this.#definition.bits.counter);
    this.#timeMs = Math.max(this.#timeMs + 1, window.startMs);
  }

  extendTo(endMs: number): void {
    assert(this.#window && endMs > this.#window.endMs, "a window only grows");
    this.#window = { ...this.#window, endMs };
  }

  /**
   * As `Reserve.take`. The counter runs on from one millisecond to the next instead of restarting
   * at 0, so that at low rates the low bits still vary and `id % shards` comes out even.
   */
  take(count: number, nowMs: number): Block[] | Shortage {
    const { perMs } = this;
    let timeMs = Math.max(this.#timeMs, nowMs);
    let counter = this.#counter;
    const lastMs = timeMs + Math.floor((counter + count - 1) / perMs);
    if (!this.#window && nowMs <= this.#lastTimeMs) return NEEDS_RESERVATION;
    if (lastMs > this.#lastTimeMs) throw this.#exhausted();
    // A request for a whole second's worth fits only once the lead is down to nothing.
    const leadMs = count > perMs ? BULK_LEAD_MS : MAX_LEAD_MS;
    const waitMs = Math.min(lastMs - leadMs, timeMs) - nowMs;
    if (waitMs > 0) return { needs: "time", waitMs };
    if (!this.#window || lastMs > this.#window.endMs) return NEEDS_RESERVATION;

    const blocks: Block[] = [];
    for (let left = count; left > 0;) {
      const time = BigInt(timeMs - this.#definition.epochMs) << this.#timeShift;
      const size = Math.min(left, perMs - counter);
      blocks.push({ first: time | this.#workerField | BigInt(counter), step: 1n, count: size });
      left -= size;
      counter = (counter + size) % perMs;
      if (counter === 0) timeMs++;
    }
    this.#timeMs = timeMs;
    this.#counter = counter;
    return blocks;
  }

  #exhausted(): TicketdError {
    return new TicketdError(
      "SEQUENCE_EXHAUSTED",
      `the time bits of sequence "${this.#definition.name}" end at ` +
        `${new Date(this.#lastTimeMs).toISOString()}. Create a sequence with more room`,
    );
  }
}
