import type { Block } from "../../../client/common/blocks/block.js";
import { Backoff } from "../../../client/common/backoff.js";
import { messageOf, TicketdError } from "../../../client/common/errors.js";
import type { Cluster } from "../cluster/cluster.js";
import { rangeWarning } from "../protocol/definition.js";
import type { JobLimiter } from "../job-limiter.js";
import { type Caller, RequestQueue } from "./request-queue.js";
import { reserve } from "./refill.js";
import type { Log, Runtime } from "../runtime.js";
import type { Reserve } from "./reserve.js";
import type { WaitLimit } from "./wait-limit.js";

/** A reserve lasts at least this long, unless --reserve-ahead is shorter. */
const MIN_HORIZON_MS = 10_000;
/** After a failed refill, waiting requests get a new attempt this soon, not the old error. */
const URGENT_RETRY_MS = 50;

export interface ReserveContext {
  readonly runtime: Runtime;
  readonly log: Log;
  readonly cluster: Cluster;
  readonly refills: JobLimiter;
  readonly waitLimit: WaitLimit;
  readonly reserveAheadMs: number;
}

/** Serves one sequence from its reserve, and refills that in the background while it is in use. */
export class ReserveIssuer {
  readonly strategy: Reserve;
  /** In the monotonic clock. */
  lastUsedMs = -Infinity;
  reservations = 0;
  readonly #context: ReserveContext;
  readonly #queue: RequestQueue;
  readonly #backoff: Backoff;
  #warmSinceMs = 0;
  #refilling = false;
  #failedAtMs = -Infinity;
  #retryAtMs = -Infinity;
  #cancelWake: (() => void) | undefined;
  #warnedOfRange = false;
  #closed = false;

  constructor(strategy: Reserve, context: ReserveContext) {
    this.strategy = strategy;
    this.#context = context;
    this.#queue = new RequestQueue(strategy);
    const { random } = context.runtime;
    this.#backoff = new Backoff({ minDelayMs: 200, maxDelayMs: 2000, random });
  }

  get issued(): number {
    return this.#queue.issued;
  }

  /** Exactly `count` IDs: at once if the reserve has them, which is the rule once it is warm. */
  draw(count: number, caller: Caller): Block[] | Promise<Block[]> {
    const nowMs = this.#context.runtime.monotonicMs();
    if (nowMs - this.lastUsedMs > this.#context.reserveAheadMs) this.#warmSinceMs = nowMs;
    this.lastUsedMs = nowMs;
    const blocks = this.#queue.takeNow(count);
    if (blocks) {
      const due = !this.#refilling && nowMs >= this.#retryAtMs && this.strategy.refillInMs() <= 0;
      if (due) this.#pump();
      return blocks;
    }
    return this.#context.waitLimit.admit(() => {
      const blocks = this.#queue.wait(count, caller, nowMs);
      this.#pump();
      return blocks;
    });
  }

  close(error: TicketdError): void {
    this.#closed = true;
    this.#cancelWake?.();
    this.#queue.failAll(error);
  }

  /** Answers whoever can be answered, starts a refill if one is due, and sets the one timer. */
  #pump(): void {
    if (this.#closed) return;
    const { runtime, refills, reserveAheadMs } = this.#context;
    const nowMs = runtime.monotonicMs();
    const waitMs = this.#queue.serve(nowMs);
    const starved = waitMs === Infinity;
    let refillInMs = Infinity;
    if (starved) {
      refillInMs = this.#failedAtMs + URGENT_RETRY_MS - nowMs;
    } else if (nowMs - this.lastUsedMs <= reserveAheadMs) {
      refillInMs = Math.max(this.#retryAtMs - nowMs, this.strategy.refillInMs());
    }
    if (refillInMs <= 0 && !this.#refilling) {
      this.#refilling = true;
      refills.enqueue(this.#refill);
    }
    if (starved) refills.hurry(this.#refill);

    const wakeInMs = Math.min(waitMs ?? Infinity, this.#refilling ? Infinity : refillInMs);
    this.#cancelWake?.();
    this.#cancelWake =
      wakeInMs === Infinity ? undefined : runtime.after(Math.ceil(wakeInMs), () => this.#pump());
  }

  readonly #refill = async (): Promise<void> => {
    if (this.#closed) return;
    const { runtime, log, reserveAheadMs } = this.#context;
    const sequence = this.strategy.definition.name;
    // As long as it has been in use: a settled server holds minutes, and a crash loop wastes little.
    const demand = () => ({
      horizonMs: Math.min(
        reserveAheadMs,
        Math.max(MIN_HORIZON_MS, runtime.monotonicMs() - this.#warmSinceMs),
      ),
      waiting: this.#queue.wanted,
    });
    try {
      await reserve(this.strategy, demand, this.#context);
      this.reservations++;
      if (this.#backoff.failing) log.info({ sequence }, "reserving again");
      this.#backoff.succeed();
      this.#retryAtMs = -Infinity;
      this.#pump();
      this.#warnOfRange();
      await this.strategy.upkeep(new Set());
    } catch (cause) {
      const error =
        cause instanceof TicketdError
          ? cause
          : new TicketdError("INTERNAL", messageOf(cause), { cause });
      if (!this.#backoff.failing) log.warn({ sequence, reason: error.reason }, error.message);
      this.#backoff.fail();
      this.#failedAtMs = runtime.monotonicMs();
      this.#retryAtMs = this.#failedAtMs + this.#backoff.delayMs();
      this.#queue.serve(this.#failedAtMs, error);
    }
    this.#refilling = false;
    this.#pump();
  };

  /** Says so if the sequence is nearing its end. */
  rangeWarning(): string | undefined {
    const nowMs = this.#context.cluster.time.nowMs();
    return rangeWarning(this.strategy.definition, { nowMs, ...this.strategy.status() });
  }

  #warnOfRange(): void {
    const warning = this.#warnedOfRange ? undefined : this.rangeWarning();
    if (!warning) return;
    this.#warnedOfRange = true;
    this.#context.log.warn({ sequence: this.strategy.definition.name }, warning);
  }
}
