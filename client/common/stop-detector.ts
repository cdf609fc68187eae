/** A clock that moves by more than this between two readings has jumped. */
export const STOP_MS = 10_000;
/** How often a detector is asked while nothing else asks, so that being idle is not being stopped. */
export const STOP_CHECK_MS = 1000;

export interface Clocks {
  /** Unix time. It may step either way. */
  wallMs(): number;
  monotonicMs(): number;
}

/**
 * Finds out that the process was stopped. It may then be one of several restored images of its
 * memory, which all hold the same IDs. Both clocks count: a suspended machine's monotonic clock stands
 * still, and a wall clock can be set. An event loop that was blocked for as long looks the same.
 */
export class StopDetector {
  readonly #clocks: Clocks;
  #wallMs: number;
  #monotonicMs: number;

  constructor(clocks: Clocks) {
    this.#clocks = clocks;
    this.#wallMs = clocks.wallMs();
    this.#monotonicMs = clocks.monotonicMs();
  }

  /** Whether either clock has jumped since the last call. It says so once for each jump. */
  wasStopped(): boolean {
    const wallMs = this.#clocks.wallMs();
    const monotonicMs = this.#clocks.monotonicMs();
    const stopped =
      Math.abs(wallMs - this.#wallMs) > STOP_MS ||
      Math.abs(monotonicMs - this.#monotonicMs) > STOP_MS;
    this.#wallMs = wallMs;
    this.#monotonicMs = monotonicMs;
    return stopped;
  }
}
