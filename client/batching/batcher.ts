import type { StreamBlocksResponse } from "../../proto/index.js";
import { BlockStream } from "../grpc/block-stream.js";
import type { DrawnBlocks } from "../common/blocks/block.js";
import { BlockQueue } from "../common/blocks/block-queue.js";
import { Call, type CallOptions, Deadlines, MAX_WAITING_CALLS, tooManyCalls } from "./call.js";
import type { TicketdError } from "../common/errors.js";
import { HedgedRequest } from "../failover/hedged-request.js";
import type { ServerPicker } from "../failover/server-picker.js";
import type { Connection } from "../failover/connection.js";
import { askedBy, BulkCall, distribute, type BatchedCall } from "./distribute.js";
import { MAX_BLOCKS_COUNT } from "../common/limits.js";

/** A stream ends after one to two of these without a request. */
const IDLE_CHECK_MS = 500;
/** A layout's limit is a second's worth. Asking for a part of it lets other calls go in between. */
const PARTS_A_SECOND = 8;

/** This many calls are worth a request of their own, beside one that is under way. */
const MIN_OVERLAP = 16;

/** A request that is under way, and the calls that it has yet to answer. */
interface Flight {
  readonly calls: BatchedCall[];
  readonly hedged: HedgedRequest<StreamBlocksResponse>;
}

/**
 * The calls for one sequence. Those that arrive while a request is under way are merged into the
 * next. At most two requests are under way, and one server answers them in order.
 */
export class Batcher {
  readonly #sequence: string;
  readonly #picker: ServerPicker;
  readonly #timeoutMs: number;
  readonly #onIdle: () => void;
  readonly #streams = new Map<Connection, BlockStream>();
  readonly #idleTimer = setInterval(() => this.#endIdleStreams(), IDLE_CHECK_MS).unref();
  readonly #deadlines = new Deadlines(
    () => this.#calls(),
    () => this.describe(),
  );
  #waiting: BatchedCall[] = [];
  #flights: Flight[] = [];
  #flushDue = false;
  #turnTaken = false;
  #maxCount = MAX_BLOCKS_COUNT;
  #maxCalls = Infinity;

  constructor(sequence: string, picker: ServerPicker, timeoutMs: number, onIdle: () => void) {
    this.#sequence = sequence;
    this.#picker = picker;
    this.#timeoutMs = timeoutMs;
    this.#onIdle = onIdle;
  }

  next(options: CallOptions | undefined): Promise<bigint> {
    return new Promise((resolve, reject) => {
      this.#enqueue(new Call(resolve, reject, this.#timeoutMs, options));
    });
  }

  draw(count: number, options: CallOptions | undefined): Promise<DrawnBlocks> {
    return new Promise((resolve, reject) => {
      const call = new BulkCall(resolve, reject, this.#timeoutMs, options);
      call.wanted = count;
      this.#enqueue(call);
    });
  }

  /** What the calls are waiting for. */
  describe(): string {
    return this.#flights[0]?.hedged.describe() ?? "no server had been asked yet";
  }

  close(error?: TicketdError): void {
    clearInterval(this.#idleTimer);
    this.#deadlines.stop();
    for (const { hedged } of this.#flights) hedged.cancel();
    for (const stream of this.#streams.values()) stream.cancel();
    if (error) for (const call of this.#calls()) call.fail(error);
    this.#waiting = [];
  }

  #calls(): BatchedCall[] {
    return this.#flights.flatMap(({ calls }) => calls).concat(this.#waiting);
  }

  #mayAsk(): boolean {
    const { length } = this.#flights;
    return length === 0 || (length === 1 && this.#waiting.length >= MIN_OVERLAP);
  }

  #enqueue(call: BatchedCall): void {
    if (this.#waiting.length >= MAX_WAITING_CALLS) {
      call.fail(tooManyCalls());
      return;
    }
    this.#waiting.push(call);
    this.#deadlines.watch(call.deadlineMs);
    this.#flushSoon();
  }

  /** After the promise jobs, so that callers who were just answered and call again go together. */
  #flushSoon(): void {
    if (this.#flushDue || !this.#mayAsk()) return;
    this.#flushDue = true;
    void Promise.resolve().then(this.#flushAfterJobs);
  }

  readonly #flushAfterJobs = () => process.nextTick(this.#flush);

  readonly #flush = (): void => {
    this.#flushDue = false;
    const calls: BatchedCall[] = [];
    const count = this.#merge(calls);
    if (count === 0) return;
    const request = { sequence: this.#sequence, count };
    const hedged = new HedgedRequest<StreamBlocksResponse>(this.#picker, {
      send: (server, channel, reply) => {
        let stream = this.#streams.get(server);
        if (!stream?.usable || stream.channel !== channel) {
          stream?.end();
          this.#streams.set(server, (stream = new BlockStream(server, channel)));
        }
        return stream.request(request, reply);
      },
      isWanted: () => calls.some((call) => !call.settled),
      succeed: (response) => this.#answer(flight, response),
      fail: (error) => {
        this.#refuse(calls, error, count);
        this.#land(flight);
      },
    });
    const flight = { calls, hedged };
    this.#flights.push(flight);
    hedged.start();
  };

  /** Moves as many calls as one request can serve to `asking`, and returns their count of IDs. */
  #merge(asking: BatchedCall[]): number {
    let count = 0;
    let seen = 0;
    for (const call of this.#waiting) {
      if (count === this.#maxCount || asking.length === this.#maxCalls) break;
      seen++;
      if (call.settled) continue;
      asking.push(call);
      if (call instanceof BulkCall) {
        count += call.asked = Math.min(call.wanted, this.#maxCount - count);
      } else {
        count++;
      }
    }
    this.#waiting = this.#waiting.slice(seen);
    return count;
  }

  #land(flight: Flight): void {
    this.#flights = this.#flights.filter((other) => other !== flight);
    this.#flushSoon();
  }

  /**
   * Callers in a loop would all wait at once, and leave this process and the server idle by turns.
   * So a crowd is answered in halves, and each half in a turn of the event loop of its own: the next
   * request of one then travels while the other runs.
   */
  #answer(flight: Flight, answer: DrawnBlocks): void {
    const { blocks } = answer;
    const { calls } = flight;
    const again = (call: BulkCall) => this.#waiting.push(call);
    const finish = (rest: typeof blocks) => {
      distribute(calls, { ...answer, blocks: rest }, again);
      this.#land(flight);
    };
    if (this.#turnTaken) {
      setImmediate(finish, blocks);
    } else if (this.#flights.length > 1) {
      this.#turnTaken = true;
      setImmediate(() => (this.#turnTaken = false));
      finish(blocks);
    } else if (calls.length >= 2 * MIN_OVERLAP) {
      const ids = new BlockQueue();
      for (const block of blocks) ids.push(block);
      const half = calls.splice(0, calls.length >> 1);
      distribute(half, { ...answer, blocks: ids.take(askedBy(half)) }, again);
      setImmediate(finish, ids.take(ids.size));
    } else {
      finish(blocks);
    }
  }

  /** A refusal that is due to the merging is not the callers' fault: they go again, in parts. */
  #refuse(calls: BatchedCall[], error: TicketdError, count: number): void {
    if (error.maxCount !== undefined && error.maxCount < count) {
      this.#maxCount = Math.ceil(error.maxCount / PARTS_A_SECOND);
    } else if (error.reason === "SEQUENCE_EXHAUSTED" && calls.length > 1) {
      this.#maxCalls = calls.length >> 1;
    } else {
      for (const call of calls) call.fail(error);
      return;
    }
    this.#waiting = [...calls, ...this.#waiting];
  }

  #endIdleStreams(): void {
    for (const [server, stream] of this.#streams) {
      if (stream.used || stream.busy) {
        stream.used = false;
      } else {
        stream.end();
        this.#streams.delete(server);
      }
    }
    this.#waiting = this.#waiting.filter((call) => !call.settled);
    if (this.#streams.size > 0 || this.#flights.length > 0 || this.#waiting.length > 0) return;
    this.close();
    this.#onIdle();
  }
}
