import { isInLine } from "../protocol/clock.js";
import { readClocks, type Runtime } from "../runtime.js";

/** The most that the time stands still at each check, to let a corrected wall clock catch up. */
const MAX_HOLD_MS = 50;

/**
 * The time that goes into Snowflake IDs. It runs on the monotonic clock, follows the wall clock only
 * while a node agrees with that, and never goes backwards.
 */
export class ServerTime {
  readonly #runtime: Runtime;
  /** The time minus the monotonic clock; undefined until a node has agreed with the wall clock. */
  #baseMs: number | undefined;
  #latestMs = 0;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  /** Until then it is the bare wall clock, and must not be put into IDs. */
  get confirmed(): boolean {
    return this.#baseMs !== undefined;
  }

  nowMs(): number {
    if (this.#baseMs === undefined) return this.#runtime.wallMs();
    const nowMs = Math.floor(this.#baseMs + this.#runtime.monotonicMs());
    if (nowMs > this.#latestMs) this.#latestMs = nowMs;
    return this.#latestMs;
  }

  /** Takes a fresh reading of a node's clock. Returns how far the wall clock is ahead of it. */
  compare(nodeClockMs: number): number {
    const { wallMs, baseMs } = readClocks(this.#runtime);
    const skewMs = wallMs - nodeClockMs;
    if (isInLine(skewMs)) {
      this.#baseMs = Math.max(baseMs, (this.#baseMs ?? baseMs) - MAX_HOLD_MS);
    }
    return skewMs;
  }
}
