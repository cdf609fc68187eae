import { Alarm } from "../common/alarm.js";
import { TicketdError } from "../common/errors.js";
import type { Call } from "./call.js";

/** Times out many calls on one timer, since a timer for each would cost more than its ID. */
export class Deadlines {
  readonly #calls: () => Iterable<Call<never>>;
  readonly #explain: () => string | TicketdError;
  /** It does not keep the process alive: whatever the calls wait for does. */
  readonly #alarm = new Alarm(() => this.#expire());

  /** `explain` says what the calls have been waiting for, or gives a better error than TIMEOUT. */
  constructor(calls: () => Iterable<Call<never>>, explain: () => string | TicketdError) {
    this.#calls = calls;
    this.#explain = explain;
  }

  watch(deadlineMs: number): void {
    this.#alarm.ringBy(deadlineMs);
  }

  stop(): void {
    this.#alarm.stop();
  }

  #expire(): void {
    const nowMs = performance.now();
    let nextMs = Infinity;
    let why: string | TicketdError | undefined;
    for (const call of this.#calls()) {
      if (call.settled) continue;
      if (call.deadlineMs > nowMs) {
        nextMs = Math.min(nextMs, call.deadlineMs);
      } else {
        why ??= this.#explain();
        if (typeof why !== "string") call.fail(why);
        else
          call.fail(new TicketdError("TIMEOUT", `no answer within ${call.timeoutMs} ms: ${why}`));
      }
    }
    this.watch(nextMs);
  }
}
