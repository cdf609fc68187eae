import { quote, TicketdError } from "../../client/common/errors.js";
import { performance } from "../../client/common/real-time.js";

/** One caller's `idsPerSecond` on one server: a bucket that holds a second's worth. */
export class Quota {
  readonly idsPerSecond: number;
  readonly #caller: string;
  #left: number;
  #filledAtMs = performance.now();

  constructor(caller: string, idsPerSecond: number) {
    this.#caller = caller;
    this.idsPerSecond = this.#left = idsPerSecond;
  }

  /** Throws unless the caller may have `count` IDs now. */
  take(count: number): void {
    const { idsPerSecond } = this;
    const nowMs = performance.now();
    this.giveBack(((nowMs - this.#filledAtMs) * idsPerSecond) / 1000);
    this.#filledAtMs = nowMs;
    if (count <= this.#left) {
      this.#left -= count;
      return;
    }
    const limit = `the caller ${quote(this.#caller)} has a quota of ${idsPerSecond} IDs a second`;
    if (count > idsPerSecond) {
      const message = `${limit}, so one request may ask for at most that; got ${count}`;
      throw new TicketdError("COUNT_ABOVE_RATE", message, { maxCount: idsPerSecond });
    }
    const retryAfterMs = Math.ceil(((count - this.#left) * 1000) / idsPerSecond);
    throw new TicketdError(
      "QUOTA_EXCEEDED",
      `${limit}. Try again in ${retryAfterMs} ms, or have its idsPerSecond raised in the callers file`,
      { retryAfterMs },
    );
  }

  /** For IDs that were taken, and then not given. */
  giveBack(count: number): void {
    this.#left = Math.min(this.idsPerSecond, this.#left + count);
  }
}
