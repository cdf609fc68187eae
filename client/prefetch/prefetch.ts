import { type Block, countOf } from "../common/blocks/block.js";
import { BlockQueue } from "../common/blocks/block-queue.js";
import { RateEstimate } from "../common/blocks/rate-estimate.js";
import { Backoff } from "../common/backoff.js";
import {
  Call,
  type CallOptions,
  closed,
  MAX_WAITING_CALLS,
  tooManyCalls,
} from "../batching/call.js";
import type { TicketdError } from "../common/errors.js";
import type { Batcher } from "../batching/batcher.js";
import { Deadlines } from "../batching/deadlines.js";
import { checkRange } from "../common/limits.js";

export interface PrefetchOptions {
  /** How long IDs are kept; 0 is for ever. Default: what the server says, 1,000 for Snowflake. */
  maxAgeMs?: number;
  /** How long the cache should last at the recent rate of use. Default 10,000. */
  aheadMs?: number;
  /** The fewest and the most IDs to hold after a refill. Defaults 100 and 10,000,000. */
  minSize?: number;
  maxSize?: number;
  /** Hears of each refill that fails, which callers of `tryNext` otherwise never do. */
  onError?: (error: TicketdError) => void;
}

export interface Supplier {
  readonly timeoutMs: number;
  batcher(): Batcher;
  onClose(): void;
}

const MAX_SIZE = 1_000_000_000;

/** A cache of one sequence's IDs. It refills as it is used, and does nothing while it is not. */
export class Prefetch {
  /** The run: the IDs that can be given out with no further thought, from `#id + #step` on. */
  #left = 0;
  #id = 0n;
  #step = 0n;
  /** What each refill brought, oldest first. */
  readonly #lots: { ids: BlockQueue; expiresAtMs: number }[] = [];
  #inLots = 0;
  #taken = 0;
  #refillBelow = 1;
  #refillAtMs = Infinity;
  #retryAtMs = 0;
  #maxAgeMs: number;
  #refill: AbortController | undefined;
  #waiting: Call<bigint>[] = [];
  #closed: TicketdError | undefined;
  readonly #supplier: Supplier;
  readonly #options: PrefetchOptions & { aheadMs: number; minSize: number; maxSize: number };
  readonly #rate = new RateEstimate(performance.now(), { minSpanMs: 100, halfLifeMs: 10_000 });
  readonly #backoff = new Backoff({ minDelayMs: 100, maxDelayMs: 1000, random: Math.random });
  readonly #deadlines = new Deadlines(
    () => this.#waiting,
    () => this.#supplier.batcher().describe(),
  );

  /** Use `client.prefetch`. */
  constructor(supplier: Supplier, options: PrefetchOptions) {
    const maxSize = Math.floor(checkRange("maxSize", options.maxSize ?? 10_000_000, 1, MAX_SIZE));
    const minSize = checkRange("minSize", options.minSize ?? Math.min(100, maxSize), 1, maxSize);
    const aheadMs = checkRange("aheadMs", options.aheadMs ?? 10_000, 1);
    this.#maxAgeMs = checkRange("maxAgeMs", options.maxAgeMs ?? 0, 0, Infinity);
    this.#options = { ...options, aheadMs, minSize, maxSize };
    this.#supplier = supplier;
    void this.#fill();
  }

  /** How many IDs it holds, counting any that have expired since the last call. */
  get size(): number {
    return this.#left + this.#inLots;
  }

  /** An ID, or undefined if the cache is empty. It never waits. */
  tryNext(): bigint | undefined {
    if (this.#left === 0 && !this.#startRun()) return undefined;
    this.#left--;
    return (this.#id += this.#step);
  }

  /** An ID, at once unless the cache is empty. */
  next(options?: CallOptions): Promise<bigint> {
    const id = options === undefined ? this.tryNext() : undefined;
    return id === undefined ? this.#wait(options) : Promise.resolve(id);
  }

  /** Drops what it holds, which leaves a gap, and fails the calls that wait. */
  close(): void {
    this.#closed ??= closed("prefetch");
    this.#left = this.#inLots = this.#lots.length = 0;
    this.#refill?.abort();
    this.#failWaiting(this.#closed);
    this.#supplier.onClose();
  }

  #wait(options: CallOptions | undefined): Promise<bigint> {
    return new Promise((resolve, reject) => {
      if (this.#closed) throw this.#closed;
      if (this.#waiting.length >= MAX_WAITING_CALLS) throw tooManyCalls();
      const call = new Call(resolve, reject, this.#supplier.timeoutMs, options);
      const id = this.tryNext();
      if (id !== undefined) {
        call.succeed(id);
        return;
      }
      this.#waiting.push(call);
      this.#deadlines.watch(call.deadlineMs);
      void this.#fill();
    });
  }

  /**
   * A run ends where a refill falls due, so `tryNext` need not check for that. IDs that expire come
   * in runs of one: a timer would be late in a busy or paused process, and the clock never is.
   */
  #startRun(nowMs = performance.now()): boolean {
    let lot;
    while ((lot = this.#lots[0]) && (lot.ids.size === 0 || nowMs >= lot.expiresAtMs)) {
      this.#inLots -= lot.ids.size;
      this.#lots.shift();
    }
    const due = this.#inLots <= this.#refillBelow || nowMs >= this.#refillAtMs;
    if (due && nowMs >= this.#retryAtMs) void this.#fill();
    if (!lot) return false;
    const length = due ? this.#inLots >> 4 : this.#inLots - this.#refillBelow;
    const { first, step, count } = lot.ids.takeBlock(
      lot.expiresAtMs === Infinity ? Math.max(1, length) : 1,
    ) as Block;
    [this.#id, this.#step, this.#left] = [first - step, step, count];
    this.#inLots -= count;
    this.#taken += count;
    return true;
  }

  async #fill(): Promise<void> {
    if (this.#refill || this.#closed) return;
    const { signal } = (this.#refill = new AbortController());
    const { aheadMs, minSize, maxSize, onError } = this.#options;
    const startedMs = performance.now();
    const perMs = this.#rate.sample(this.#taken - this.#left, startedMs);
    const horizonMs = Math.min(aheadMs, this.#maxAgeMs / 2 || Infinity);
    const target = Math.ceil(Math.min(maxSize, Math.max(minSize, perMs * horizonMs)));
    const held = startedMs >= this.#refillAtMs ? 0 : this.size;
    const count = Math.max(target - held, Math.ceil(target / 2)) + this.#waiting.length;
    try {
      const drawn = await this.#supplier.batcher().draw(count, { signal });
      if (signal.aborted) return;
      this.#backoff.succeed();
      this.#retryAtMs = 0;
      this.#refillBelow = Math.floor(target / 2);
      this.#store(drawn.blocks, this.#options.maxAgeMs ?? drawn.maxAgeMs);
    } catch (caught) {
      if (signal.aborted) return;
      const error = caught as TicketdError;
      this.#backoff.fail();
      this.#retryAtMs = performance.now() + this.#backoff.delayMs();
      // Those that wait have timeouts of their own.
      if (error.reason !== "TIMEOUT") this.#failWaiting(error);
      if (onError) queueMicrotask(() => onError(error));
    }
    this.#refill = undefined;
    this.#waiting = this.#waiting.filter((call) => !call.settled);
    if (this.#waiting.length > 0) void this.#fill();
    else this.#deadlines.stop();
  }

  #store(blocks: Block[], maxAgeMs: number): void {
    const nowMs = performance.now();
    const ids = new BlockQueue();
    for (const block of blocks) ids.push(block);
    this.#lots.push({ ids, expiresAtMs: nowMs + (maxAgeMs || Infinity) });
    this.#inLots += countOf(blocks);
    this.#maxAgeMs = maxAgeMs;
    this.#refillAtMs = nowMs + (maxAgeMs / 2 || Infinity);
    for (const call of this.#waiting) {
      if (call.settled) continue;
      if (this.#left === 0 && !this.#startRun(nowMs)) return;
      call.succeed(this.tryNext() as bigint);
    }
  }

  #failWaiting(error: TicketdError): void {
    for (const call of this.#waiting.splice(0)) call.fail(error);
    this.#deadlines.stop();
  }
}
