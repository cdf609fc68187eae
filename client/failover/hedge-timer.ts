import type { Platform, Timer } from "./platform.js";

/** Timers are this late on an idle machine too. */
const USUAL_LAG_MS = 2;

/**
 * Says when the servers have been silent for too long. A timer that fires late shows that this process
 * was busy, and an answer may lie unread. So it first gives the event loop a moment to read it.
 */
export class HedgeTimer {
  readonly #platform: Platform;
  readonly #action: () => void;
  #timer: Timer | undefined;

  constructor(platform: Platform, action: () => void) {
    this.#platform = platform;
    this.#action = action;
  }

  /** Replaces the earlier setting. */
  set(nowMs: number, delayMs: number): void {
    this.cancel();
    this.#timer = this.#platform.after(delayMs, () => {
      const lagMs = this.#platform.nowMs() - nowMs - delayMs;
      if (lagMs <= USUAL_LAG_MS) this.#action();
      else this.#timer = this.#platform.after(Math.min(lagMs, delayMs / 2), this.#action);
    });
  }

  cancel(): void {
    this.#timer?.cancel();
  }
}
