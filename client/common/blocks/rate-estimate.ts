export interface RateEstimateOptions {
  /** A burst counts as spread over at least this long, so that one request is not a huge rate. */
  minSpanMs: number;
  /** How fast a past peak is forgotten. */
  halfLifeMs: number;
}

/**
 * The rate at which IDs are used. It rises at once and falls slowly, since running dry costs a wait
 * and holding too many costs only a gap. Sampled at refills, it adds nothing to the cost of an ID.
 */
export class RateEstimate {
  readonly #options: RateEstimateOptions;
  #perMs = 0;
  #sampledAtMs: number;
  #sampledTotal = 0;

  constructor(nowMs: number, options: RateEstimateOptions) {
    this.#options = options;
    this.#sampledAtMs = nowMs;
  }

  /** IDs a millisecond, given how many have been used since construction. Changes nothing. */
  perMs(total: number, nowMs: number): number {
    const { minSpanMs, halfLifeMs } = this.#options;
    const spanMs = nowMs - this.#sampledAtMs;
    const recent = (total - this.#sampledTotal) / Math.max(spanMs, minSpanMs);
    return Math.max(recent, this.#perMs * 0.5 ** (spanMs / halfLifeMs));
  }

  /** Returns the same as `perMs`, and starts a new span if this one was long enough to measure. */
  sample(total: number, nowMs: number): number {
    const perMs = this.perMs(total, nowMs);
    if (nowMs - this.#sampledAtMs >= this.#options.minSpanMs) {
      this.#perMs = perMs;
      this.#sampledAtMs = nowMs;
      this.#sampledTotal = total;
    }
    return perMs;
  }
}
