import { TicketdError } from "../common/errors.js";
import { checkRange } from "../options.js";

export interface CallOptions {
  signal?: AbortSignal;
  timeoutMs?: number;
}

/** The most calls that may wait on one sequence, or on one prefetch. */
export const MAX_WAITING_CALLS = 1_000_000;

export const closed = (what: string) => new TicketdError("CLOSED", `the ${what} has been closed`);

export const tooManyCalls = () =>
  new TicketdError(
    "TOO_MANY_WAITING",
    `${MAX_WAITING_CALLS} calls are waiting in this client, the limit. Use nextBatch, or await some`,
  );

const aborted = (signal: AbortSignal) =>
  new TicketdError("ABORTED", "the call was aborted", { cause: signal.reason });

/** One listener a signal, however many calls share it: adding one costs a scan of the others. */
const callsBySignal = new WeakMap<AbortSignal, Set<Call<never>>>();

function onAbort(this: AbortSignal): void {
  for (const call of callsBySignal.get(this) ?? []) call.fail(aborted(this));
}

/** A caller that is waiting. It is settled once, and then holds on to nothing. */
export class Call<T> {
  settled = false;
  readonly timeoutMs: number;
  readonly deadlineMs: number;
  readonly #resolve: (value: T) => void;
  readonly #reject: (error: TicketdError) => void;
  readonly #signal: AbortSignal | undefined;

  /** Throws if the options are wrong, or the signal has been aborted already. */
  constructor(
    resolve: (value: T) => void,
    reject: (error: TicketdError) => void,
    defaultTimeoutMs: number,
    options: CallOptions | undefined,
  ) {
    this.#resolve = resolve;
    this.#reject = reject;
    const timeoutMs = options?.timeoutMs;
    this.timeoutMs =
      timeoutMs === undefined ? defaultTimeoutMs : checkRange("timeoutMs", timeoutMs, 0);
    this.deadlineMs = performance.now() + this.timeoutMs;
    const signal = (this.#signal = options?.signal);
    if (!signal) return;
    if (signal.aborted) throw aborted(signal);
    const calls = callsBySignal.get(signal) ?? new Set();
    if (calls.size === 0) signal.addEventListener("abort", onAbort);
    callsBySignal.set(signal, calls.add(this));
  }

  succeed(value: T): void {
    this.#settle();
    this.#resolve(value);
  }

  fail(error: TicketdError): void {
    this.#settle();
    this.#reject(error);
  }

  #settle(): void {
    this.settled = true;
    const signal = this.#signal;
    if (!signal) return;
    const calls = callsBySignal.get(signal);
    if (calls?.delete(this) && calls.size === 0) signal.removeEventListener("abort", onAbort);
  }
}

/** Times out many calls on one timer, since a timer for each would cost more than its ID. */
export class Deadlines {
  readonly #calls: () => Iterable<Call<never>>;
  readonly #explain: () => string;
  #timer: NodeJS.Timeout | undefined;
  #dueMs = Infinity;

  /** `explain` says what the calls have been waiting for. */
  constructor(calls: () => Iterable<Call<never>>, explain: () => string) {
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
    let why: string | undefined;
    for (const call of this.#calls()) {
      if (call.settled) continue;
      if (call.deadlineMs > nowMs) {
        nextMs = Math.min(nextMs, call.deadlineMs);
      } else {
        why ??= this.#explain();
        call.fail(new TicketdError("TIMEOUT", `no answer within ${call.timeoutMs} ms: ${why}`));
      }
    }
    this.#dueMs = Infinity;
    this.watch(nextMs);
  }
}
