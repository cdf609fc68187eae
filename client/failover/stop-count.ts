import { STOP_CHECK_MS, StopDetector } from "../common/stop-detector.js";
import type { Platform, Timer } from "./platform.js";

/**
 * Counts the times that the process was stopped while the client held IDs, or awaited some. IDs that
 * were asked for at an earlier count are dropped, since a copy of the process may have them too.
 */
export class StopCount {
  readonly #platform: Platform;
  #count = 0;
  #holders = 0;
  #watch: { detector: StopDetector; timer: Timer } | undefined;

  constructor(platform: Platform) {
    this.#platform = platform;
  }

  /** Looks at the clocks. */
  read(): number {
    if (this.#watch?.detector.wasStopped()) this.#count++;
    return this.#count;
  }

  /** Stops are counted until each `hold` has had its `release`. */
  hold(): void {
    const platform = this.#platform;
    this.#holders++;
    this.#watch ??= {
      detector: new StopDetector({
        wallMs: () => platform.wallMs(),
        monotonicMs: () => platform.nowMs(),
      }),
      timer: platform.every(STOP_CHECK_MS, () => this.read()),
    };
  }

  release(): void {
    if (--this.#holders > 0) return;
    this.#watch?.timer.cancel();
    this.#watch = undefined;
  }
}
