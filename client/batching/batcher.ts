import type { DrawnBlocks } from "../common/blocks/block.js";
import { TicketdError } from "../common/errors.js";
import {
  clearInterval,
  clearTimeout,
  nextTick,
  performance,
  setInterval,
  setTimeout,
} from "../common/real-time.js";
import type { BlockStream, StreamSubject } from "../failover/channel.js";
import { HedgedRequest } from "../failover/hedged-request.js";
import type { ServerPicker } from "../failover/server-picker.js";
import { AnswerPacer, MIN_OVERLAP } from "./answer-pacer.js";
import {
  type CallKind,
  type CallOptions,
  MAX_WAITING_CALLS,
  PendingCall,
  tooManyCalls,
} from "./pending-call.js";
import { CallQueue } from "./call-queue.js";
import { Deadlines } from "./deadlines.js";
import { type BatchedCall, BulkCall } from "./distribute.js";
import { StreamPool } from "./stream-pool.js";

/** A stream ends after one to two of these without a request. */
const IDLE_CHECK_MS = 500;
/** A request of no more IDs than this is hedged as usual, however small the range. */
const CHEAP_COUNT = 100;
/** For a refusal by a quota that names no time. */
const QUOTA_WAIT_MS = 100;
const RESOLVED = Promise.resolve();

/** A request that is under way, and the calls that it has yet to answer. */
interface OpenRequest {
  readonly calls: BatchedCall[];
  readonly hedged: HedgedRequest<DrawnBlocks>;
}

function longestWaitMs(calls: readonly BatchedCall[]): number {
  const lastMs = calls.reduce((ms, call) => (call.settled ? ms : Math.max(ms, call.deadlineMs)), 0);
  return Math.max(1, Math.floor(lastMs - performance.now()));
}

export interface BatcherOptions {
  readonly picker: ServerPicker;
  readonly timeoutMs: number;
  /** It has closed itself, having had no calls for a while. */
  readonly onIdle: () => void;
}

/**
 * The calls for one sequence. Those that arrive while a request is under way are merged into the
 * next. At most two requests are under way, and one server answers them in order.
 *
 * An ordered sequence keeps its order because a call gets IDs only from requests that were sent after
 * it began, and IDs that their own calls do not take are dropped. It has one request under way, since
 * each costs a round on the nodes' disks, whatever its size.
 */
export class Batcher {
  readonly #subject: StreamSubject;
  readonly #options: BatcherOptions;
  readonly #kinds: Record<"next" | "nextBlocks", CallKind>;
  readonly #streams: StreamPool;
  readonly #waiting = new CallQueue();
  readonly #pacer = new AnswerPacer((call) => this.#waiting.push(call));
  readonly #idleTimer = setInterval(() => this.#closeIfIdle(), IDLE_CHECK_MS).unref();
  readonly #deadlines = new Deadlines(
    () => this.#calls(),
    () => this.describe(),
  );
  #requests: OpenRequest[] = [];
  #sendDue = false;
  /** The last request to end served one call, and no other was about. */
  #alone = false;
  /** Set while no request is sent, because calls wait for the quota. */
  #quotaTimer: NodeJS.Timeout | undefined;
  #stopsSeen: number;
  #maxCached = Infinity;

  constructor(subject: StreamSubject, options: BatcherOptions) {
    const { list, stops } = options.picker.failover;
    const kindOf = (method: string) => ({
      method,
      sequence: subject.sequence,
      timeoutMs: options.timeoutMs,
    });
    this.#subject = subject;
    this.#options = options;
    this.#kinds = { next: kindOf("next"), nextBlocks: kindOf("nextBlocks") };
    this.#streams = new StreamPool(subject, list.guard);
    stops.hold();
    this.#stopsSeen = stops.read();
  }

  next(options: CallOptions | undefined): Promise<bigint> {
    return new Promise((resolve, reject) => {
      this.#enqueue(new PendingCall(resolve, reject, this.#kinds.next, options));
    });
  }

  draw(count: number, options: CallOptions | undefined, takesFewer = false): Promise<DrawnBlocks> {
    return new Promise((resolve, reject) => {
      const call = new BulkCall(resolve, reject, this.#kinds.nextBlocks, options);
      call.wanted = count;
      call.waitsForQuota = this.#subject.forCache ?? false;
      call.takesFewer = takesFewer;
      this.#enqueue(call);
    });
  }

  /** As `draw`, but a quota may make the IDs fewer. */
  drawUpTo(count: number, options: CallOptions): Promise<DrawnBlocks> {
    return this.draw(count, options, true);
  }

  /** What the calls are waiting for. */
  describe(): string {
    if (this.#quotaTimer) return "it was waiting for the caller's quota";
    return this.#requests[0]?.hedged.describe() ?? "no server had been asked yet";
  }

  close(error?: TicketdError): void {
    this.#options.picker.failover.stops.release();
    clearInterval(this.#idleTimer);
    clearTimeout(this.#quotaTimer);
    this.#deadlines.stop();
    for (const { hedged } of this.#requests) hedged.cancel();
    this.#streams.close();
    if (error) for (const call of this.#calls()) call.fail(error);
    this.#waiting.dropSettled();
  }

  #calls(): BatchedCall[] {
    return this.#requests.flatMap(({ calls }) => calls).concat(this.#waiting.calls);
  }

  #maySend(): boolean {
    const { length } = this.#requests;
    const waiting = this.#waiting.calls.length;
    if (this.#quotaTimer) return false;
    if (length === 0) return waiting > 0;
    return length === 1 && !this.#options.picker.ordered && waiting >= MIN_OVERLAP;
  }

  #enqueue(call: BatchedCall): void {
    if (this.#waiting.calls.length >= MAX_WAITING_CALLS) {
      call.fail(tooManyCalls());
      return;
    }
    this.#waiting.push(call);
    this.#deadlines.watch(call.deadlineMs);
    this.#sendSoon();
  }

  /**
   * After all promise jobs, so that callers who were just answered and call again go together. A lone
   * caller has nobody to wait for, and waits only for the calls that it makes in the same breath.
   */
  #sendSoon(): void {
    if (this.#sendDue || !this.#maySend()) return;
    this.#sendDue = true;
    void RESOLVED.then(this.#alone ? this.#send : this.#sendAfterJobs);
  }

  readonly #sendAfterJobs = () => nextTick(this.#send);

  readonly #send = (): void => {
    this.#sendDue = false;
    const batch = this.#waiting.takeBatch();
    const { calls, count } = batch;
    if (count === 0) return;
    const done = () => {
      this.#requests = this.#requests.filter((other) => other.hedged !== hedged);
      this.#alone = calls.length + this.#requests.length + this.#waiting.calls.length === 1;
      this.#sendSoon();
    };
    const fail = (error: TicketdError) => {
      this.#waiting.refused(batch, error);
      if (error.reason === "QUOTA_EXCEEDED" && calls.some((call) => !call.settled)) {
        this.#waitForQuota(error);
      }
      done();
    };
    const tried: BlockStream[] = [];
    const hedged = new HedgedRequest<DrawnBlocks>(this.#options.picker, {
      costly: count > Math.max(CHEAP_COUNT, this.#maxCached),
      givesIds: true,
      context: calls[0]?.context,
      send: (link, channel, reply) => {
        const stream = this.#streams.streamTo(link, channel, tried);
        tried.push(stream);
        // So that no round is begun for callers that have left.
        const timeoutMs = this.#options.picker.ordered ? longestWaitMs(calls) : undefined;
        return stream.request({ count, timeoutMs }, reply);
      },
      isWanted: () => calls.some((call) => !call.settled),
      succeed: (answer) => {
        this.#learnFrom(answer);
        this.#pacer.deliver(calls, answer, this.#requests.length > 1, done);
      },
      fail,
    });
    this.#requests.push({ calls, hedged });
    hedged.start();
  };

  #learnFrom({ ordered, maxCached = Infinity }: DrawnBlocks): void {
    this.#waiting.served();
    this.#maxCached = maxCached;
    const { picker } = this.#options;
    picker.learn(ordered);
    const stops = picker.failover.stops.read();
    if (stops === this.#stopsSeen) return;
    // The answer is from after the stop, but a call may hold IDs of earlier ones.
    this.#stopsSeen = stops;
    for (const call of this.#calls())
      if (call instanceof BulkCall && !call.settled) call.startOver();
  }

  #waitForQuota({ retryAfterMs = QUOTA_WAIT_MS }: TicketdError): void {
    this.#quotaTimer ??= setTimeout(() => {
      this.#quotaTimer = undefined;
      this.#sendSoon();
    }, retryAfterMs);
  }

  #closeIfIdle(): void {
    this.#streams.endIdle();
    this.#waiting.dropSettled();
    if (this.#streams.size + this.#requests.length + this.#waiting.calls.length > 0) return;
    this.close();
    this.#options.onIdle();
  }
}
