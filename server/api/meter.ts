import type { Asker } from "./asker.js";
import type { Calls } from "./calls.js";

/** Charges what a server gives out to its caller's quota, and counts it for the metrics. */
export class Meter {
  readonly #calls: Calls;

  constructor(calls: Calls) {
    this.#calls = calls;
  }

  /** Throws if the caller may not have so many now. `settle` must follow otherwise. */
  take({ from }: Asker, count: number): void {
    from.quota?.take(count);
  }

  /** Of the `taken` IDs, `given` were given out. The caller has the rest back. */
  settle({ from }: Asker, sequence: string, taken: number, given: number): void {
    from.quota?.giveBack(taken - given);
    if (given > 0) this.#calls.observer?.issued?.(from.name, sequence, given);
  }
}
