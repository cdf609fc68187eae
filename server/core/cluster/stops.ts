import { STOP_CHECK_MS, StopDetector } from "../../../client/common/stop-detector.js";
import type { Runtime } from "../runtime.js";

/** Counts the times that the server was stopped. After each, it may be one of several images. */
export class Stops {
  readonly #detector: StopDetector;
  readonly #onStop: () => void;
  #count = 0;
  #cancelTick: () => void;

  constructor(runtime: Runtime, onStop: () => void) {
    this.#detector = new StopDetector(runtime);
    this.#onStop = onStop;
    const tick = () => {
      this.count();
      this.#cancelTick = runtime.after(STOP_CHECK_MS, tick);
    };
    this.#cancelTick = runtime.after(STOP_CHECK_MS, tick);
  }

  /** Reads the clocks first. Whatever was begun under a lower count is void. */
  count(): number {
    if (this.#detector.wasStopped()) {
      this.#count++;
      this.#onStop();
    }
    return this.#count;
  }

  close(): void {
    this.#cancelTick();
  }
}
