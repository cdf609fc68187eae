import type { DrawnBlocks } from "../common/blocks/block.js";
import type { TicketdError } from "../common/errors.js";
import { MAX_BLOCKS_COUNT } from "../common/limits.js";
import {
  clearInterval,
  clearTimeout,
  nextTick,
  setImmediate,
  setInterval,
  setTimeout,
} from "../common/real-time.js";
import type { BlockStream } from "../failover/channel.js";
import type { ServerPicker } from "../failover/server-picker.js";
import { CallQueue } from "./call-queue.js";
import type { BatcherOptions } from "./calls.js";
import { type BatchedCall, BulkCall, distributor } from "./distribute.js";
import {
  type CallKind,
  type CallOptions,
  isOpen,
  longestWaitMs,
  PendingCall,
} from "./pending-call.js";
import { StreamPool } from "./stream-pool.js";

/** A stream ends after one to two of these without a request. */
const IDLE_CHECK_MS = 500;
/** A request of no more IDs than this is hedged as usual, however small the range. */
const CHEAP_COUNT = 100;
/** For a refusal by a quota that names no time. */
const QUOTA_WAIT_MS = 100;
/** This many calls are worth a request of their own, beside one that is under way. */
const MIN_OVERLAP = 16;
/** A layout's limit is a second's worth. Asking for a part of it lets other calls go in between. */
const PARTS_A_SECOND = 8;
const RESOLVED = Promise.resolve();

/**
 * The calls for one sequence's IDs. Those that arrive while a request is under way are merged into the
 * next. At most two requests are under way, and one server answers them in order.
 *
 * An ordered sequence keeps its order because a call gets IDs only from requests that were sent after
 * it began, and IDs that their own calls do not take are dropped. It has one request under way, since
 * each costs a round on the nodes' disks, whatever its size.
 */
export class Batcher {
  readonly #picker: ServerPicker;
  readonly #forCache: boolean;
  readonly #kinds: Record<"next" | "nextBlocks", CallKind>;
  readonly #streams: StreamPool;
  readonly #queue = new CallQueue<BatchedCall>(() => this.describe());
  readonly #idleTimer: NodeJS.Timeout;
  /** Set while no request is sent, because calls wait for the quota. */
  #quotaTimer: NodeJS.Timeout | undefined;
  #sendDue = false;
  /** The last request to end served one call, and no other was about. */
  #alone = false;
  #answeredThisTurn = false;
  #stopsSeen: number;
  #maxCached = Infinity;
  /** The most IDs, and the most calls, that one request may carry. */
  #maxCount = MAX_BLOCKS_COUNT;
  #maxCalls = Infinity;

  constructor({ sequence, picker, timeoutMs, onIdle }: BatcherOptions, forCache?: true) {
    const kindOf = (method: string) => ({ method, sequence, timeoutMs });
    this.#picker = picker;
    this.#forCache = forCache ?? false;
    this.#kinds = { next: kindOf("next"), nextBlocks: kindOf("nextBlocks") };
    this.#streams = new StreamPool({ sequence, forCache });
    this.#stopsSeen = picker.failover.stops.read();
    this.#idleTimer = setInterval(() => {
      this.#streams.endIdle();
      this.#queue.dropSettled();
      if (this.#streams.size === 0 && this.#queue.isEmpty) onIdle();
    }, IDLE_CHECK_MS).unref();
  }

  next(options: CallOptions | undefined): Promise<bigint> {
    return new Promise((resolve, reject) => {
      this.#queue.add(new PendingCall(resolve, reject, this.#kinds.next, options));
      this.#sendSoon();
    });
  }

  /** With `takesFewer`, a quota may make the IDs fewer. */
  draw(count: number, options: CallOptions | undefined, takesFewer = false): Promise<DrawnBlocks> {
    return new Promise((resolve, reject) => {
      const call = new BulkCall(resolve, reject, this.#kinds.nextBlocks, options);
      call.wanted = count;
      call.takesFewer = takesFewer;
      this.#queue.add(call);
      this.#sendSoon();
    });
  }

  /** What the calls are waiting for. */
  describe(): string {
    return this.#quotaTimer ? "it was waiting for the caller's quota" : this.#queue.describe();
  }

  close(error?: TicketdError): void {
    clearInterval(this.#idleTimer);
    clearTimeout(this.#quotaTimer);
    this.#queue.close(error);
    this.#streams.close();
  }

  #maySend(): boolean {
    const { waiting, requests } = this.#queue;
    if (this.#quotaTimer) return false;
    if (requests.length === 0) return waiting.length > 0;
    return requests.length === 1 && !this.#picker.ordered && waiting.length >= MIN_OVERLAP;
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
    const { calls, count } = this.#takeBatch();
    if (count === 0) return;
    const tried: BlockStream[] = [];
    this.#queue.start<DrawnBlocks>(this.#picker, calls, {
      costly: count > Math.max(CHEAP_COUNT, this.#maxCached),
      givesIds: true,
      send: (link, channel, reply, clusterId) => {
        const stream = this.#streams.streamTo(link, channel, clusterId, tried);
        tried.push(stream);
        // So that no round is begun for callers that have left.
        const timeoutMs = this.#picker.ordered ? longestWaitMs(calls) : undefined;
        return stream.request({ count, timeoutMs }, reply);
      },
      succeed: (answer) => {
        this.#learnFrom(answer);
        this.#deliver(calls, answer);
      },
      fail: (error) => {
        this.#refused(calls, count, error);
        this.#ended(calls);
      },
    });
  };

  /** Takes as many calls out of the line as one request can serve. */
  #takeBatch(): { calls: BatchedCall[]; count: number } {
    const calls: BatchedCall[] = [];
    let count = 0;
    let seen = 0;
    for (const call of this.#queue.waiting) {
      if (count === this.#maxCount || calls.length >= this.#maxCalls) break;
      if (!call.settled) {
        const share =
          call instanceof BulkCall ? call.askFor(this.#maxCount - count, this.#maxCount) : 1;
        if (share === 0) break;
        calls.push(call);
        count += share;
      }
      seen++;
    }
    this.#queue.waiting = this.#queue.waiting.slice(seen);
    return { calls, count };
  }

  #learnFrom({ ordered, maxCached = Infinity }: DrawnBlocks): void {
    // More may fit again: a sequence's maximum can be raised.
    this.#maxCalls *= 2;
    this.#maxCached = maxCached;
    this.#picker.learn(ordered);
    const stops = this.#picker.failover.stops.read();
    if (stops === this.#stopsSeen) return;
    // The answer is from after the stop, but a call may hold IDs of earlier ones.
    this.#stopsSeen = stops;
    for (const call of this.#queue.open()) if (call instanceof BulkCall) call.startOver();
  }

  /**
   * Callers in a loop would all wait at once, and leave this process and the server idle by turns. So
   * a crowd is answered in halves, and each half in a turn of the event loop of its own: the next
   * request of one then travels while the other runs.
   */
  #deliver(calls: BatchedCall[], answer: DrawnBlocks): void {
    const distribute = distributor(answer, (call) => this.#queue.waiting.push(call));
    const finish = () => {
      distribute(calls);
      this.#ended(calls);
    };
    if (this.#answeredThisTurn) {
      setImmediate(finish);
    } else if (this.#queue.requests.length > 1) {
      this.#answeredThisTurn = true;
      setImmediate(() => (this.#answeredThisTurn = false));
      finish();
    } else if (calls.length >= 2 * MIN_OVERLAP && !answer.ordered) {
      distribute(calls.splice(0, Math.floor(calls.length / 2)));
      setImmediate(finish);
    } else {
      finish();
    }
  }

  /**
   * A refusal that is due to the merging is not the callers' fault: they go first in line again, to
   * be sent in parts. So do those that wait for a quota. Any other refusal fails them.
   */
  #refused(calls: BatchedCall[], count: number, error: TicketdError): void {
    const overQuota = error.reason === "QUOTA_EXCEEDED";
    if (error.maxCount !== undefined && error.maxCount < count) {
      this.#maxCount = Math.ceil(error.maxCount / PARTS_A_SECOND);
    } else if (error.reason === "SEQUENCE_EXHAUSTED" && calls.length > 1) {
      this.#maxCalls = Math.floor(calls.length / 2);
    } else {
      for (const call of calls) {
        if (overQuota && call instanceof BulkCall) call.metQuota(error, this.#forCache);
        else call.fail(error);
      }
    }
    this.#queue.putBack(calls);
    if (!overQuota || !calls.some(isOpen)) return;
    this.#quotaTimer ??= setTimeout(() => {
      this.#quotaTimer = undefined;
      this.#sendSoon();
    }, error.retryAfterMs ?? QUOTA_WAIT_MS);
  }

  #ended(calls: BatchedCall[]): void {
    this.#queue.end(calls);
    const { waiting, requests } = this.#queue;
    this.#alone = calls.length + requests.length + waiting.length === 1;
    this.#sendSoon();
  }
}
