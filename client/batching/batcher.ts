import type { DrawnBlocks } from "../common/blocks/block.js";
import type { TicketdError } from "../common/errors.js";
import { clearInterval, setInterval } from "../common/real-time.js";
import { HedgedRequest } from "../failover/hedged-request.js";
import type { ServerPicker } from "../failover/server-picker.js";
import { AnswerPacer, MIN_OVERLAP } from "./answer-pacer.js";
import { PendingCall, type CallOptions, MAX_WAITING_CALLS, tooManyCalls } from "./pending-call.js";
import { CallQueue } from "./call-queue.js";
import { Deadlines } from "./deadlines.js";
import { type BatchedCall, BulkCall } from "./distribute.js";
import { StreamPool } from "./stream-pool.js";

/** A stream ends after one to two of these without a request. */
const IDLE_CHECK_MS = 500;
/** A request of no more IDs than this is hedged as usual, however small the range. */
const CHEAP_COUNT = 100;
const RESOLVED = Promise.resolve();

/** A request that is under way, and the calls that it has yet to answer. */
interface OpenRequest {
  readonly calls: BatchedCall[];
  readonly hedged: HedgedRequest<DrawnBlocks>;
}

export interface BatcherOptions {
  readonly picker: ServerPicker;
  readonly timeoutMs: number;
  /** An answer has said that the sequence is ordered. It is called once. */
  readonly onOrdered: () => void;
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
  readonly #options: BatcherOptions;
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
  #ordered = false;
  #maxCached = Infinity;

  constructor(sequence: string, options: BatcherOptions) {
    this.#options = options;
    this.#streams = new StreamPool(sequence, options.picker.failover.list.guard);
  }

  next(options: CallOptions | undefined): Promise<bigint> {
    return new Promise((resolve, reject) => {
      this.#enqueue(new PendingCall(resolve, reject, this.#options.timeoutMs, options));
    });
  }

  draw(count: number, options: CallOptions | undefined): Promise<DrawnBlocks> {
    return new Promise((resolve, reject) => {
      const call = new BulkCall(resolve, reject, this.#options.timeoutMs, options);
      call.wanted = count;
      this.#enqueue(call);
    });
  }

  /** What the calls are waiting for. */
  describe(): string {
    return this.#requests[0]?.hedged.describe() ?? "no server had been asked yet";
  }

  close(error?: TicketdError): void {
    clearInterval(this.#idleTimer);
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
    if (length === 0) return waiting > 0;
    return length === 1 && !this.#ordered && waiting >= MIN_OVERLAP;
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

  readonly #sendAfterJobs = () => process.nextTick(this.#send);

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
    const hedged = new HedgedRequest<DrawnBlocks>(this.#options.picker, {
      costly: count > Math.max(CHEAP_COUNT, this.#maxCached),
      send: (link, channel, reply) => this.#streams.streamTo(link, channel).request(count, reply),
      isWanted: () => calls.some((call) => !call.settled),
      succeed: (answer) => {
        this.#learnFrom(answer);
        this.#pacer.deliver(calls, answer, this.#requests.length > 1, done);
      },
      fail: (error) => {
        this.#waiting.refused(batch, error);
        done();
      },
    });
    this.#requests.push({ calls, hedged });
    hedged.start();
  };

  #learnFrom({ ordered, maxCached = Infinity }: DrawnBlocks): void {
    this.#waiting.served();
    this.#maxCached = maxCached;
    if (!ordered || this.#ordered) return;
    this.#ordered = true;
    this.#options.onOrdered();
  }

  #closeIfIdle(): void {
    this.#streams.endIdle();
    this.#waiting.dropSettled();
    if (this.#streams.size + this.#requests.length + this.#waiting.calls.length > 0) return;
    this.close();
    this.#options.onIdle();
  }
}
