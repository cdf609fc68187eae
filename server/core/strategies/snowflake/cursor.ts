import assert from "node:assert/strict";
import type { Block } from "../../../../client/common/blocks/block.js";
import { problem, ProblemError } from "../../protocol/problem.js";
import { NEEDS_RESERVATION, type Shortage } from "../../serving/reserve.js";
import { lastTimeMs, type SnowflakeDefinition } from "./definition.js";

/** How far an ID's time may be ahead of the server's. */
export const MAX_LEAD_MS = 1000;
/** A request for more than a tick's worth stops short, leaving room for small ones. */
const BULK_LEAD_MS = 900;

/** A span of time, ends included, in which only this server uses a worker number. */
export interface Window {
  readonly worker: number;
  readonly startMs: number;
  readonly endMs: number;
}

/** Turns time into increasing Snowflake IDs, and only ticks that lie wholly inside its window. */
export class SnowflakeCursor {
  readonly perTick: number;
  /** What the lead has room for. */
  readonly perSecond: number;
  readonly #definition: SnowflakeDefinition;
  readonly #tickMs: number;
  readonly #shifts: Record<"time" | "worker" | "counter", bigint>;
  readonly #lastTimeMs: number;
  #window: Window | undefined;
  #workerField = 0n;
  /** The tick and counter of the next ID. */
  #tick = 0;
  #counter: number;

  /** `random` picks the first counter. */
  constructor(definition: SnowflakeDefinition, random: number) {
    const { bits, tickMs = 1, counterFirst } = definition;
    const workerBits = bits.datacenter + bits.worker;
    this.perTick = 2 ** bits.counter;
    this.perSecond = this.perTick * Math.floor(MAX_LEAD_MS / tickMs);
    this.#definition = definition;
    this.#tickMs = tickMs;
    this.#shifts = {
      time: BigInt(workerBits + bits.counter),
      worker: BigInt(counterFirst ? 0 : bits.counter),
      counter: BigInt(counterFirst ? workerBits : 0),
    };
    this.#lastTimeMs = lastTimeMs(definition);
    this.#counter = Math.floor(random * this.perTick);
  }

  get window(): Window | undefined {
    return this.#window;
  }

  /** Moves on a tick, so that IDs still increase if the new number is lower, and none is 0. */
  changeOver(window: Window): void {
    this.#window = window;
    this.#workerField = BigInt(window.worker) << this.#shifts.worker;
    const firstWhole = Math.ceil((window.startMs - this.#definition.epochMs) / this.#tickMs);
    this.#tick = Math.max(this.#tick + 1, firstWhole);
  }

  extendTo(endMs: number): void {
    assert(this.#window && endMs > this.#window.endMs, "a window only grows");
    this.#window = { ...this.#window, endMs };
  }

  dropWindow(): void {
    this.#window = undefined;
  }

  /**
   * As `Reserve.take`. The counter runs on from one tick to the next instead of restarting at 0, so
   * that at low rates the low bits still vary and `id % shards` comes out even.
   */
  take(count: number, nowMs: number): Block[] | Shortage {
    const { perTick } = this;
    const { epochMs } = this.#definition;
    const tickMs = this.#tickMs;
    let tick = Math.max(this.#tick, Math.floor((nowMs - epochMs) / tickMs));
    let counter = this.#counter;
    const firstMs = epochMs + tick * tickMs;
    const lastMs = firstMs + Math.floor((counter + count - 1) / perTick) * tickMs;
    if (!this.#window && nowMs <= this.#lastTimeMs) return NEEDS_RESERVATION;
    if (lastMs > this.#lastTimeMs) throw this.#exhausted();
    // A request for a whole second's worth fits only once the lead is down to nothing.
    const leadMs = count > perTick ? BULK_LEAD_MS : MAX_LEAD_MS;
    const waitMs = Math.min(lastMs - leadMs, firstMs) - nowMs;
    if (waitMs > 0) return { needs: "time", waitMs };
    if (!this.#window || lastMs + tickMs - 1 > this.#window.endMs) return NEEDS_RESERVATION;

    const shifts = this.#shifts;
    const step = 1n << shifts.counter;
    const blocks: Block[] = [];
    for (let left = count; left > 0;) {
      const size = Math.min(left, perTick - counter);
      const first = (BigInt(tick) << shifts.time) | this.#workerField | (BigInt(counter) * step);
      blocks.push({ first, step, count: size });
      left -= size;
      counter = (counter + size) % perTick;
      if (counter === 0) tick++;
    }
    this.#tick = tick;
    this.#counter = counter;
    return blocks;
  }

  #exhausted(): ProblemError {
    const figures = { sequence: this.#definition.name, lastMs: this.#lastTimeMs };
    return new ProblemError(problem("time-exhausted", figures));
  }
}
