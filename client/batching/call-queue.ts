import { TicketdError } from "../common/errors.js";
import { clearTimeout, performance, setTimeout } from "../common/real-time.js";
import { HedgedRequest, type Request } from "../failover/hedged-request.js";
import type { ServerPicker } from "../failover/server-picker.js";
import { isOpen, type PendingCall } from "./pending-call.js";

/** The most calls that may wait on one sequence, or on one prefetch. */
const MAX_WAITING_CALLS = 1_000_000;

type OpenRequest = Pick<HedgedRequest<never>, "cancel" | "describe" | "firmRefusal">;

/**
 * Calls that wait in line, or for the request that carries them. They all time out on one timer, since
 * a timer for each would cost more than its ID.
 */
export class CallQueue<Call extends PendingCall<never>> {
  /** Oldest first, with any that have timed out or been aborted since. */
  waiting: Call[] = [];
  /** Oldest first. A Map would keep answered calls alive until a major collection, which slows `next`. */
  requests: { readonly calls: Call[]; readonly request: OpenRequest }[] = [];
  readonly #explain: () => string | TicketdError;
  #timer: NodeJS.Timeout | undefined;
  #dueMs = Infinity;

  /** `explain` says what the calls have been waiting for, or gives a better error than TIMEOUT. */
  constructor(explain: () => string | TicketdError = () => this.describe()) {
    this.#explain = explain;
  }

  get isEmpty(): boolean {
    return this.waiting.length + this.requests.length === 0;
  }

  get oldestRequest(): OpenRequest | undefined {
    return this.requests[0]?.request;
  }

  describe(): string {
    return this.oldestRequest?.describe() ?? "no server had been asked yet";
  }

  add(call: Call): void {
    if (this.waiting.length < MAX_WAITING_CALLS) {
      this.waiting.push(call);
      this.#watch(call.deadlineMs);
    } else {
      const why = `${MAX_WAITING_CALLS} calls are waiting in this client, the limit`;
      call.fail(new TicketdError("TOO_MANY_WAITING", `${why}. Use nextBatch, or await some`));
    }
  }

  /** Starts a request for calls that have been taken out of the line. */
  start<T>(picker: ServerPicker, calls: Call[], request: Omit<Request<T>, "isWanted">): void {
    const isWanted = () => calls.some(isOpen);
    const hedged = new HedgedRequest(picker, { context: calls[0]?.context, isWanted, ...request });
    this.requests.push({ calls, request: hedged });
    hedged.start();
  }

  /** Forgets the request that carried these calls. */
  end(calls: Call[]): void {
    this.requests = this.requests.filter((one) => one.calls !== calls);
  }

  /** Those of a request's calls that are still open go first in line again. */
  putBack(calls: readonly Call[]): void {
    this.waiting = [...calls.filter(isOpen), ...this.waiting];
  }

  /** Every call that has yet to be answered, sent or not. */
  open(): Call[] {
    return this.requests
      .flatMap(({ calls }) => calls)
      .concat(this.waiting)
      .filter(isOpen);
  }

  dropSettled(): void {
    this.waiting = this.waiting.filter(isOpen);
    if (this.isEmpty) this.#stopTimer();
  }

  close(error?: TicketdError): void {
    for (const { request } of this.requests) request.cancel();
    if (error) for (const call of this.open()) call.fail(error);
    this.waiting = [];
    this.#stopTimer();
  }

  #watch(deadlineMs: number): void {
    if (deadlineMs >= this.#dueMs) return;
    clearTimeout(this.#timer);
    this.#dueMs = deadlineMs;
    const delayMs = Math.max(1, Math.ceil(deadlineMs - performance.now()));
    // Whatever the calls wait for keeps the process alive.
    this.#timer = setTimeout(() => this.#expire(), delayMs).unref();
  }

  #stopTimer(): void {
    clearTimeout(this.#timer);
    this.#dueMs = Infinity;
  }

  #expire(): void {
    const nowMs = performance.now();
    let nextMs = Infinity;
    let why: string | TicketdError | undefined;
    for (const call of this.open()) {
      if (call.deadlineMs > nowMs) {
        nextMs = Math.min(nextMs, call.deadlineMs);
        continue;
      }
      why ??= this.#explain();
      if (why instanceof TicketdError) call.fail(why);
      else call.fail(new TicketdError("TIMEOUT", `no answer within ${call.timeoutMs} ms: ${why}`));
    }
    this.#dueMs = Infinity;
    this.#watch(nextMs);
  }
}
