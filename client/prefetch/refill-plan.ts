import { Backoff } from "../common/backoff.js";
import type { DrawnBlocks } from "../common/blocks/block.js";
import { RateEstimate } from "../common/blocks/rate-estimate.js";
import type { PrefetchSettings } from "./prefetch-options.js";

export interface Demand {
  /** IDs given out so far. */
  readonly used: number;
  readonly held: number;
  /** How many more the waiting calls need, and how many of those the first in line does. */
  readonly owed: number;
  readonly owedToFirst: number;
}

/** The most to hold before a server has said how large the range is. */
const FIRST_SIZE = 100;

/** When a prefetch refills, and with how many IDs. */
export class RefillPlan {
  readonly maxSize: number;
  /** How long the latest IDs are kept; 0 is for ever. */
  maxAgeMs: number;
  /** A refill is due once the cache holds no more than this. */
  lowSize = 1;
  readonly #minSize: number;
  readonly #aheadMs: number;
  readonly #followsServersAge: boolean;
  readonly #rate: RateEstimate;
  readonly #backoff = new Backoff({ minDelayMs: 100, maxDelayMs: 1000, random: Math.random });
  #answers = 0;
  #maxCached = FIRST_SIZE;
  /** Near the end of a range: the largest refill that may still fit. */
  #maxCount = Infinity;
  #target = 0;
  #agingAtMs = Infinity;
  #retryAtMs = 0;

  constructor({ maxAgeMs, aheadMs, minSize, maxSize }: PrefetchSettings, nowMs: number) {
    this.maxSize = Math.floor(maxSize);
    this.#minSize = minSize ?? Math.min(100, this.maxSize);
    this.#aheadMs = aheadMs;
    this.maxAgeMs = maxAgeMs ?? 0;
    this.#followsServersAge = maxAgeMs === undefined;
    this.#rate = new RateEstimate(nowMs, { minSpanMs: 100, halfLifeMs: 10_000 });
  }

  isDue(held: number, nowMs: number): boolean {
    return held <= this.lowSize || nowMs >= this.#agingAtMs;
  }

  /** False for a while after a failure. Calls that wait do not heed it. */
  mayRetry(nowMs: number): boolean {
    return nowMs >= this.#retryAtMs;
  }

  /** Whether the first refill, being cautious, has left the cache below `minSize`. */
  get startedShort(): boolean {
    return this.#answers === 1 && this.#target < Math.min(this.#minSize, this.#maxCached);
  }

  /** How many IDs to ask for. It is 0 if the cache holds all that it may. */
  begin({ used, held, owed, owedToFirst }: Demand, nowMs: number): number {
    const horizonMs = Math.min(this.#aheadMs, this.maxAgeMs / 2 || Infinity);
    const wanted = Math.max(this.#minSize, this.#rate.sample(used, nowMs) * horizonMs);
    const target = (this.#target = Math.ceil(Math.min(wanted, this.maxSize, this.#maxCached)));
    const kept = nowMs >= this.#agingAtMs ? 0 : held;
    const room = Math.max(0, this.#maxCached - kept);
    const topUp = Math.min(room, Math.max(target - kept, Math.ceil(target / 2)));
    const count = Math.max(owedToFirst, Math.min(topUp + owed, this.#maxCount));
    if (count === 0) this.lowSize = Math.floor(target / 2);
    return count;
  }

  succeeded({ maxAgeMs, maxCached }: DrawnBlocks, nowMs: number): void {
    this.#answers++;
    this.#backoff.succeed();
    this.#retryAtMs = 0;
    // At least one, or callers of `tryNext` would never get the last IDs.
    this.#maxCached = Math.max(1, maxCached ?? Infinity);
    // The sequence's maximum may have been raised since a refill did not fit.
    this.#maxCount *= 2;
    if (this.#followsServersAge) this.maxAgeMs = maxAgeMs;
    this.lowSize = Math.floor(this.#target / 2);
    this.#agingAtMs = nowMs + (this.maxAgeMs / 2 || Infinity);
  }

  /** Fewer than `count` IDs are left of the range. */
  didNotFit(count: number): void {
    this.#maxCount = Math.max(1, Math.floor(count / 2));
  }

  failed(nowMs: number): void {
    this.#backoff.fail();
    this.#retryAtMs = nowMs + this.#backoff.delayMs();
  }
}
