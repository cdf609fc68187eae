import { Backoff } from "../../../client/common/backoff.js";
import type { Block } from "../../../client/common/blocks/block.js";
import { TicketdError } from "../../../client/common/errors.js";
import type { SequenceProblem } from "../protocol/problem.js";
import type { SequenceRecord } from "../protocol/records.js";
import type { FollowedSequence } from "./followed-sequence.js";
import { refill } from "./refill.js";
import { RequestQueue } from "./request-queue.js";
import type { Reserve } from "./reserve.js";
import {
  asTicketdError,
  problemIn,
  RECHECK_MS,
  type Waiter,
  type Draw,
  type IssuerStatus,
  type SequenceIssuer,
  type ServingContext,
} from "./sequence-issuer.js";

/** A reserve lasts at least this long, unless --reserve-ahead is shorter. */
const MIN_HORIZON_MS = 10_000;
/** A sequence that is still asked for after this long is in steady use, and not in a crash loop. */
const STEADY_AFTER_MS = 2500;
/** Its reserve then lasts this long, so that over a minute is left whenever a refill is due. */
const STEADY_HORIZON_MS = 150_000;
/** After a failed refill, waiting requests get a new attempt this soon, not the old error. */
const URGENT_RETRY_MS = 50;

/** Serves one sequence from its reserve, and refills that in the background while it is in use. */
export class ReserveIssuer implements SequenceIssuer {
  lastUsedMs = -Infinity;
  readonly #reserve: Reserve;
  readonly #context: ServingContext;
  readonly #queue: RequestQueue;
  readonly #backoff: Backoff;
  #warmSinceMs = 0;
  #steady = false;
  /** A refill is due although the reserve is not half gone, since the horizon has grown. */
  #outgrown = false;
  #refilling = false;
  #cancelPreparing: (() => void) | undefined;
  #failedAtMs = -Infinity;
  #retryAtMs = -Infinity;
  #cancelWake: (() => void) | undefined;
  #reservations = 0;
  /** What the last refill failed with. */
  #met: SequenceProblem | undefined;
  /** What is left in reserve was too little for the last request, and no more could be had. */
  #starved = false;
  #closed = false;

  constructor(reserve: Reserve, context: ServingContext) {
    this.#reserve = reserve;
    this.#context = context;
    this.#queue = new RequestQueue(reserve);
    const { random } = context.runtime;
    this.#backoff = new Backoff({ minDelayMs: 200, maxDelayMs: 2000, random });
  }

  get sequence(): FollowedSequence {
    return this.#reserve.sequence;
  }

  /** Answers at once if the reserve has the IDs, which is the rule once it is warm. */
  draw(count: number, caller: Waiter): Draw | Promise<Draw> {
    const { maxCount } = this.#reserve;
    if (count > maxCount) {
      throw new TicketdError(
        "COUNT_ABOVE_RATE",
        `count must be at most ${maxCount}, what the layout of sequence "${this.sequence.name}" ` +
          `gives in one second; got ${count}. Split the request`,
        { maxCount },
      );
    }
    const nowMs = this.#context.runtime.monotonicMs();
    this.#noteUse(nowMs);
    const blocks = this.#queue.takeNow(count);
    if (blocks) {
      const due = !this.#refilling && nowMs >= this.#retryAtMs && this.#refillInMs() <= 0;
      if (due) this.#pump();
      this.#starved = false;
      return this.#drawOf(blocks);
    }
    const wait = async () => {
      const waiting = this.#queue.wait(count, caller, nowMs);
      this.#pump();
      return this.#drawOf(await waiting);
    };
    return this.#context.waitLimit.admit(wait, {
      sequence: this.sequence.name,
      caller: caller.caller,
    });
  }

  follow(record: SequenceRecord): void {
    const { sequence } = this;
    const { revision } = sequence;
    sequence.follow(record);
    this.#reserve.follow(record);
    if (sequence.retired) this.#queue.failAll(sequence.retiredError());
    if (sequence.revision > revision) this.#met = undefined;
    this.#pump();
  }

  status(): IssuerStatus {
    const status = this.#reserve.status();
    return {
      ...status,
      issued: this.#queue.issued,
      reservations: this.#reservations,
      reserveSeconds: this.#starved ? 0 : status.reserveSeconds,
      // Refills stop once a sequence is out of use, so their last error may no longer hold.
      verdict: this.#context.judge(this.#reserve.record(), this.#isInUse() ? this.#met : undefined),
    };
  }

  dropReserve(): void {
    this.#reserve.drop();
    this.#pump();
  }

  close(error: TicketdError): void {
    this.#closed = true;
    this.#cancelWake?.();
    this.#cancelPreparing?.();
    this.#queue.failAll(error);
  }

  #drawOf(blocks: Block[]): Draw {
    const { maxAgeMs, maxCached } = this.#reserve;
    return { blocks, maxAgeMs, maxCached };
  }

  #noteUse(nowMs: number): void {
    if (nowMs - this.lastUsedMs > this.#context.reserveAheadMs) {
      this.#warmSinceMs = nowMs;
      this.#steady = false;
    }
    this.lastUsedMs = nowMs;
    if (this.#steady || nowMs - this.#warmSinceMs < STEADY_AFTER_MS) return;
    const beforeMs = this.#horizonMs();
    this.#steady = true;
    const horizonMs = this.#horizonMs();
    this.#outgrown =
      horizonMs > beforeMs && this.#reserve.status().reserveSeconds * 1000 < horizonMs;
  }

  /** As long as it has been in use: a settled server holds minutes, and a crash loop wastes little. */
  #horizonMs(): number {
    const { runtime, reserveAheadMs } = this.#context;
    const leastMs = this.#steady ? STEADY_HORIZON_MS : MIN_HORIZON_MS;
    return Math.min(reserveAheadMs, Math.max(leastMs, runtime.monotonicMs() - this.#warmSinceMs));
  }

  /** After a failure it tries until it succeeds, so that the verdict clears without a call. */
  #refillInMs(): number {
    return this.#outgrown || this.#met ? 0 : this.#reserve.refillInMs();
  }

  async #prepareAhead(): Promise<void> {
    this.#cancelPreparing?.();
    const done = (await this.#reserve.prepareAhead?.()) ?? true;
    if (done || this.#closed || this.sequence.retired) return;
    this.#cancelPreparing?.();
    this.#cancelPreparing = this.#context.runtime.after(
      RECHECK_MS,
      () => void this.#prepareAhead(),
    );
  }

  #isInUse(): boolean {
    const { runtime, reserveAheadMs } = this.#context;
    return !this.sequence.retired && runtime.monotonicMs() - this.lastUsedMs <= reserveAheadMs;
  }

  /** Answers whoever can be answered, starts a refill if one is due, and sets the one timer. */
  #pump(): void {
    if (this.#closed) return;
    const { runtime, refills } = this.#context;
    const nowMs = runtime.monotonicMs();
    const shortage = this.#queue.serve(nowMs);
    const starved = shortage?.needs === "reservation";
    const waitMs = shortage?.needs === "time" ? shortage.waitMs : Infinity;
    let refillInMs = Infinity;
    if (starved) {
      refillInMs = this.#failedAtMs + URGENT_RETRY_MS - nowMs;
    } else if (this.#isInUse()) {
      refillInMs = Math.max(this.#retryAtMs - nowMs, this.#refillInMs());
    }
    if (refillInMs <= 0 && !this.#refilling) {
      this.#refilling = true;
      refills.enqueue(this.#refill);
    }
    if (starved) refills.hurry(this.#refill);

    const wakeInMs = Math.min(waitMs, this.#refilling ? Infinity : refillInMs);
    this.#cancelWake?.();
    this.#cancelWake =
      wakeInMs === Infinity ? undefined : runtime.after(Math.ceil(wakeInMs), () => this.#pump());
  }

  readonly #refill = async (): Promise<void> => {
    if (this.#closed) return;
    const { runtime, log, cluster } = this.#context;
    const sequence = this.sequence.name;
    const wasSteady = this.#steady;
    const demand = () => ({
      horizonMs: this.#horizonMs(),
      waiting: this.#queue.wanted,
      first: this.#queue.first?.count ?? 0,
    });
    try {
      const outcome = await refill(this.#reserve, demand, this.#context);
      if (outcome === "reserved") this.#reservations++;
      if (outcome === "reserved" && wasSteady) this.#outgrown = false;
      this.#met = undefined;
      this.#starved = false;
      if (this.#backoff.failing) log.info({ sequence }, "reserving again");
      this.#backoff.succeed();
      this.#retryAtMs = -Infinity;
      this.#pump();
      this.#context.onProgress(sequence);
    } catch (cause) {
      const error = asTicketdError(cause);
      // What is wrong with the nodes is logged once, and not again for each sequence that it stops.
      const message =
        error.reason === "NO_NODE" && cluster.problems.list().length > 0
          ? "cannot reserve: no node can give more"
          : error.message;
      if (!this.#backoff.failing) log.warn({ sequence, reason: error.reason }, message);
      this.#backoff.fail();
      this.#failedAtMs = runtime.monotonicMs();
      this.#retryAtMs = this.#failedAtMs + this.#backoff.delayMs();
      this.#met = problemIn(error, sequence);
      this.#starved ||= this.#queue.serve(this.#failedAtMs)?.needs === "reservation";
      this.#queue.serve(this.#failedAtMs, error);
    }
    await this.#prepareAhead();
    this.#refilling = false;
    this.#pump();
  };
}
