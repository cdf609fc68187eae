import { TicketdError } from "../common/errors.js";
import { clearTimeout, performance, setTimeout } from "../common/real-time.js";
import type { PendingCall } from "./pending-call.js";

/** Times out many calls on one timer, since a timer for each would cost more than its ID. */
export class Deadlines {
  readonly #calls: () => Iterable<PendingCall<never>>;
  readonly #explain: () => string | TicketdError;
  #timer: NodeJS.Timeout | undefined;
  #dueMs = Infinity;

  /** `explain` says what the calls have been waiting for, or gives a better error than TIMEOUT. */
  constructor(calls: () => Iterable<PendingCall<never>>, explain: () => string | TicketdError) {
    this.#calls = calls;
    this.#explain = explain;
  }

  watch(deadlineMs: number): void {
    if (deadlineMs >= this.#dueMs) return;
    clearTimeout(this.#timer);
    this.#dueMs = deadlineMs;
    const delayMs = Math.max(1, Math.ceil(deadlineMs - performance.now()));
    // Whatever the calls wait for keeps the process alive.
    this.#timer = setTimeout(() => this.#expire(), delayMs).unref();
  }

  stop(): void {
    clearTimeout(this.#timer);
    this.#dueMs = Infinity;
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
    this.#dueMs = Infinity;
    this.watch(nextMs);
  }
}
