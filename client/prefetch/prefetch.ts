import type { Batcher } from "../batching/batcher.js";
import { CallQueue } from "../batching/call-queue.js";
import type { Calls } from "../batching/calls.js";
import { type CallKind, type CallOptions, closed, PendingCall } from "../batching/pending-call.js";
import type { DrawnBlocks } from "../common/blocks/block.js";
import type { TicketdError } from "../common/errors.js";
import { checkCount } from "../common/limits.js";
import { performance, setImmediate } from "../common/real-time.js";
import { countEvent } from "../common/telemetry.js";
import { Cache } from "./cache.js";
import { type PrefetchOptions, prefetchSettingsOf } from "./prefetch-options.js";
import { type Demand, RefillPlan } from "./refill-plan.js";

class EnsureCall extends PendingCall<undefined> {
  count = 0;
}

type WaitingCall = PendingCall<bigint> | EnsureCall;

const countOf = (call: WaitingCall) => (call instanceof EnsureCall ? call.count : 1);

/** While a refill is due, a run is this share of the cache, so that a failed one is soon retried. */
const RUN_SHARE_WHILE_DUE = 1 / 16;

/** A cache of one sequence's IDs. It refills as it is used, and does nothing while it is not. */
export class Prefetch {
  /** What the cache's `used` will be once the callers of `ensure` have taken what they were promised. */
  #promisedUpTo = 0;
  #refill: AbortController | undefined;
  #closed: TicketdError | undefined;
  readonly #cache: Cache;
  readonly #plan: RefillPlan;
  readonly #calls: Calls;
  readonly #kind: CallKind;
  readonly #batcher: () => Batcher;
  readonly #onError: PrefetchOptions["onError"];
  readonly #queue = new CallQueue<WaitingCall>(() => this.#batcher().describe());

  /** Use `client.prefetch`. */
  constructor(calls: Calls, sequence: string, batcher: () => Batcher, options: PrefetchOptions) {
    this.#plan = new RefillPlan(prefetchSettingsOf(options), performance.now());
    this.#calls = calls;
    this.#kind = { method: "prefetch", sequence, timeoutMs: calls.settings.timeoutMs };
    this.#batcher = batcher;
    this.#onError = options.onError;
    this.#cache = new Cache(calls.failover.stops);
    calls.open.add(this);
    void this.#fill();
  }

  /** How many IDs it holds, counting any that have expired since the last call. */
  get size(): number {
    return this.#cache.size;
  }

  /** An ID, or undefined if the cache is empty. It never waits. */
  tryNext(): bigint | undefined {
    if (this.#hasNext()) return this.#cache.take();
    if (!this.#closed) countEvent("empty_caches", this.#kind.sequence);
    return undefined;
  }

  /** An ID, at once unless the cache is empty. */
  next(options?: CallOptions): Promise<bigint> {
    if (options === undefined && this.#hasNext()) return Promise.resolve(this.#cache.take());
    return this.#waitForNext(options);
  }

  /**
   * Resolves once `tryNext()` can give `count` IDs, for code that cannot await. Callers that ensure
   * at the same time each get their own count. Take the IDs before awaiting any I/O or timer.
   */
  ensure(count: number, options?: CallOptions): Promise<void> {
    return new Promise<undefined>((resolve, reject) => {
      if (this.#closed) throw this.#closed;
      if (count !== 0) checkCount(count, this.#plan.maxSize);
      const call = new EnsureCall(resolve, reject, this.#kind, options);
      call.count = count;
      this.#serveOrWait(call);
    });
  }

  /** Drops what it holds, which leaves a gap, and fails the calls that wait. */
  close(): void {
    this.#closeWith(closed("prefetch"));
  }

  #hasNext(): boolean {
    this.#cache.checkForStop();
    return this.#cache.left > 0 || this.#startRun();
  }

  #closeWith(error: TicketdError): void {
    if (this.#closed) return;
    this.#closed = error;
    this.#cache.close();
    this.#refill?.abort();
    this.#queue.close(error);
    this.#calls.open.delete(this);
  }

  get #promised(): number {
    return Math.max(0, this.#promisedUpTo - this.#cache.used);
  }

  /** How many IDs could be promised. Those that would expire too soon do not count. */
  #spare(nowMs: number): number {
    return this.#cache.freshSize(nowMs) - this.#promised;
  }

  /** Apart from `next`, where the closure would cost every call an allocation. */
  #waitForNext(options: CallOptions | undefined): Promise<bigint> {
    return new Promise((resolve, reject) => {
      if (this.#closed) throw this.#closed;
      this.#serveOrWait(new PendingCall(resolve, reject, this.#kind, options));
    });
  }

  #serveOrWait(call: WaitingCall): void {
    if (this.#serve(call, performance.now())) return;
    countEvent("empty_caches", this.#kind.sequence);
    this.#queue.add(call);
    void this.#fill();
  }

  /** Answers the call if that breaks no promise. */
  #serve(call: WaitingCall, nowMs: number): boolean {
    this.#cache.checkForStop();
    const promised = this.#promised;
    const count = countOf(call);
    if (promised > 0 || call instanceof EnsureCall) {
      if (count > 0 && this.#spare(nowMs) < count) return false;
      // Promises lapse with this turn of the event loop, so that one which is not used costs nothing.
      if (this.#promisedUpTo === 0 && count > 0) setImmediate(() => (this.#promisedUpTo = 0));
      if (count > 0) this.#promisedUpTo = this.#cache.used + promised + count;
    }
    if (call instanceof EnsureCall) call.succeed(undefined);
    else if (this.#cache.left > 0 || this.#startRun(nowMs)) call.succeed(this.#cache.take());
    return call.settled;
  }

  /** A run ends where a refill falls due, so `tryNext` need not check for that. */
  #startRun(nowMs = performance.now()): boolean {
    const cache = this.#cache;
    const plan = this.#plan;
    cache.dropExpired(nowMs);
    const due = plan.isDue(cache.size, nowMs);
    if (due && !this.#refill && plan.mayRetry(nowMs)) void this.#fill();
    const length = due ? Math.floor(cache.size * RUN_SHARE_WHILE_DUE) : cache.size - plan.lowSize;
    return cache.startRun(Math.max(1, length));
  }

  #demand(nowMs: number): Demand {
    const spare = this.#spare(nowMs);
    const [first] = this.#queue.waiting;
    const wanted = this.#queue.waiting.reduce((sum, call) => sum + countOf(call), 0);
    return {
      used: this.#cache.used,
      held: this.size,
      owed: first ? Math.max(0, wanted - spare) : 0,
      owedToFirst: first ? Math.max(1, countOf(first) - Math.max(0, spare)) : 0,
    };
  }

  async #fill(): Promise<void> {
    if (this.#refill || this.#closed) return;
    const startedMs = performance.now();
    const [first] = this.#queue.waiting;
    const demand = this.#demand(startedMs);
    const count = this.#plan.begin(demand, startedMs);
    if (count === 0) return;
    const { signal } = (this.#refill = new AbortController());
    const stops = this.#calls.failover.stops.read();
    let again: boolean;
    try {
      const drawn = await this.#batcher().draw(count, { signal }, true);
      if (signal.aborted) return;
      const wasStopped = this.#cache.dropIfStopped() !== stops;
      if (!wasStopped) this.#store(drawn);
      again = wasStopped || this.#plan.startedShort;
    } catch (caught) {
      if (signal.aborted) return;
      const error = caught as TicketdError;
      const exhausted = error.reason === "SEQUENCE_EXHAUSTED";
      if (exhausted) this.#plan.didNotFit(count);
      // The last IDs are drawn in ever smaller parts, but never for a call that they would not serve.
      again = exhausted && count > Math.max(1, demand.owedToFirst);
      const refused = exhausted && first && count > 1 ? [first] : this.#queue.waiting;
      if (!again) this.#failed(error, refused);
    }
    this.#refill = undefined;
    this.#queue.dropSettled();
    if (again || !this.#queue.isEmpty) void this.#fill();
  }

  #store(drawn: DrawnBlocks): void {
    const nowMs = performance.now();
    this.#plan.succeeded(drawn, nowMs);
    this.#cache.add(drawn.blocks, this.#plan.maxAgeMs, nowMs);
    for (const call of this.#queue.waiting) {
      if (!call.settled && !this.#serve(call, nowMs)) return;
    }
  }

  #failed(error: TicketdError, calls: readonly WaitingCall[]): void {
    this.#plan.failed(performance.now());
    // Those that wait have timeouts of their own.
    if (error.reason !== "TIMEOUT") for (const call of calls) call.fail(error);
    // A sequence never changes its strategy.
    if (error.reason === "WRONG_STRATEGY") this.#closeWith(error);
    const onError = this.#onError;
    if (onError) void Promise.resolve(error).then(onError);
  }
}
