import { type Context, context, type Span, trace } from "@opentelemetry/api";
import { TicketdError } from "../common/errors.js";
import { checkKeys, checkOptions, optionsOf, waitFrom } from "../common/option-checks.js";
import { performance } from "../common/real-time.js";
import { endSpan, startSpan } from "../common/telemetry.js";

export interface CallOptions {
  signal?: AbortSignal;
  timeoutMs?: number;
}

/** What the calls of one method on one sequence have in common. */
export interface CallKind {
  readonly method: string;
  readonly sequence?: string;
  /** For a call that has none of its own. */
  readonly timeoutMs: number;
}

const CALL_OPTIONS = ["signal", "timeoutMs"];
const TIMEOUT = optionsOf({ timeoutMs: waitFrom(0) });

/** Of a method's options, those that every call has. `own` names the rest. */
export function callOptionsIn(options: CallOptions | undefined, ...own: string[]): CallOptions {
  checkKeys(options, [...own, ...CALL_OPTIONS]);
  return { signal: options?.signal, timeoutMs: options?.timeoutMs };
}

export const isOpen = (call: PendingCall<never>) => !call.settled;

/** For a request's `timeout_ms`, which is an int32. */
export function longestWaitMs(calls: readonly PendingCall<never>[]): number {
  const lastMs = calls.reduce((ms, call) => (call.settled ? ms : Math.max(ms, call.deadlineMs)), 0);
  return Math.max(1, Math.min(2 ** 31 - 1, Math.floor(lastMs - performance.now())));
}

export const closed = (what: string) => new TicketdError("CLOSED", `the ${what} has been closed`);

const aborted = (signal: AbortSignal) =>
  new TicketdError("ABORTED", "the call was aborted", { cause: signal.reason });

/** One listener a signal, however many calls share it: adding one costs a scan of the others. */
const callsBySignal = new WeakMap<AbortSignal, Set<PendingCall<never>>>();

function onAbort(this: AbortSignal): void {
  for (const call of callsBySignal.get(this) ?? []) call.fail(aborted(this));
}

/** A caller that is waiting. It is settled once, and then holds on to nothing. */
export class PendingCall<T> {
  settled = false;
  readonly timeoutMs: number;
  readonly deadlineMs: number;
  /** Its place in the caller's trace. */
  readonly context: Context;
  readonly #span: Span | undefined;
  readonly #resolve: (value: T) => void;
  readonly #reject: (error: TicketdError) => void;
  readonly #signal: AbortSignal | undefined;

  /** Throws if the options are wrong, or the signal has been aborted already. */
  constructor(
    resolve: (value: T) => void,
    reject: (error: TicketdError) => void,
    kind: CallKind,
    options: CallOptions | undefined,
  ) {
    this.#resolve = resolve;
    this.#reject = reject;
    if (options) checkKeys(options, CALL_OPTIONS);
    const timeoutMs = options?.timeoutMs;
    this.timeoutMs =
      timeoutMs === undefined ? kind.timeoutMs : checkOptions(TIMEOUT, { timeoutMs }).timeoutMs;
    this.deadlineMs = performance.now() + this.timeoutMs;
    const signal = (this.#signal = options?.signal);
    if (signal?.aborted) throw aborted(signal);
    const caller = context.active();
    this.#span = startSpan(kind.method, kind.sequence, caller);
    this.context = this.#span ? trace.setSpan(caller, this.#span) : caller;
    if (!signal) return;
    const calls = callsBySignal.get(signal) ?? new Set();
    if (calls.size === 0) signal.addEventListener("abort", onAbort);
    callsBySignal.set(signal, calls.add(this));
  }

  succeed(value: T): void {
    this.#settle();
    this.#resolve(value);
  }

  fail(error: TicketdError): void {
    this.#settle(error);
    this.#reject(error);
  }

  #settle(error?: TicketdError): void {
    if (this.#span && !this.settled) endSpan(this.#span, error);
    this.settled = true;
    const signal = this.#signal;
    if (!signal) return;
    const calls = callsBySignal.get(signal);
    if (calls?.delete(this) && calls.size === 0) signal.removeEventListener("abort", onAbort);
  }
}
