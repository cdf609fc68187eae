import type { StreamBlocksResponse } from "../proto/index.js";
import { BlockStream } from "./block-stream.js";
import type { Block } from "./blocks/block.js";
import { Call, type CallOptions, Deadlines, MAX_WAITING_CALLS, tooManyCalls } from "./call.js";
import type { TicketdError } from "./errors.js";
import { Race } from "./failover/race.js";
import type { Route } from "./failover/route.js";
import type { Server } from "./failover/server.js";
import { MAX_BLOCKS_COUNT } from "./limits.js";

/** A stream ends after one to two of these without a request. */
const IDLE_CHECK_MS = 500;
/** A layout's limit is a second's worth. Asking for a part of it lets other calls go in between. */
const PARTS_A_SECOND = 8;

export interface Drawn {
  readonly blocks: Block[];
  readonly maxAgeMs: number;
}

/** A call for many IDs, which may take several requests. */
class BulkCall extends Call<Drawn> {
  readonly blocks: Block[] = [];
  wanted = 0;
  /** Its share of the request that is under way. */
  asked = 0;
}

type LaneCall = Call<bigint> | BulkCall;

/**
 * The calls for one sequence. One request is under way at a time, and all the calls that arrive
 * meanwhile are merged into the next.
 */
export class Lane {
  readonly #sequence: string;
  readonly #route: Route;
  readonly #timeoutMs: number;
  readonly #onIdle: () => void;
  readonly #streams = new Map<Server, BlockStream>();
  readonly #idleTimer = setInterval(() => this.#endIdleStreams(), IDLE_CHECK_MS).unref();
  readonly #deadlines = new Deadlines(
    () => [...this.#asking, ...this.#waiting],
    () => this.describe(),
  );
  #waiting: LaneCall[] = [];
  #asking: LaneCall[] = [];
  #race: Race<StreamBlocksResponse> | undefined;
  #flushDue = false;
  #maxCount = MAX_BLOCKS_COUNT;
  #maxCalls = Infinity;

  constructor(sequence: string, route: Route, timeoutMs: number, onIdle: () => void) {
    this.#sequence = sequence;
    this.#route = route;
    this.#timeoutMs = timeoutMs;
    this.#onIdle = onIdle;
  }

  next(options: CallOptions | undefined): Promise<bigint> {
    return new Promise((resolve, reject) => {
      this.#enqueue(new Call(resolve, reject, this.#timeoutMs, options));
    });
  }

  draw(count: number, options: CallOptions | undefined): Promise<Drawn> {
    return new Promise((resolve, reject) => {
      const call = new BulkCall(resolve, reject, this.#timeoutMs, options);
      call.wanted = count;
      this.#enqueue(call);
    });
  }

  /** What the calls are waiting for. */
  describe(): string {
    return this.#race?.describe() ?? "no server had been asked yet";
  }

  close(error?: TicketdError): void {
    clearInterval(this.#idleTimer);
    this.#deadlines.stop();
    this.#race?.cancel();
    for (const stream of this.#streams.values()) stream.cancel();
    if (error) for (const call of [...this.#asking, ...this.#waiting]) call.fail(error);
    this.#waiting = [];
  }

  #enqueue(call: LaneCall): void {
    if (this.#waiting.length >= MAX_WAITING_CALLS) {
      call.fail(tooManyCalls());
      return;
    }
    this.#waiting.push(call);
    this.#deadlines.watch(call.deadlineMs);
    if (!this.#flushDue && !this.#race) this.#flushSoon();
  }

  /** After the promise jobs, so that callers who were just answered and call again go together. */
  #flushSoon(): void {
    this.#flushDue = true;
    void Promise.resolve().then(this.#flushAfterJobs);
  }

  readonly #flushAfterJobs = () => process.nextTick(this.#flush);

  readonly #flush = (): void => {
    this.#flushDue = false;
    const count = this.#merge();
    if (count === 0) return;
    const request = { sequence: this.#sequence, count };
    this.#race = new Race<StreamBlocksResponse>(this.#route, {
      send: (server, channel, reply) => {
        let stream = this.#streams.get(server);
        if (!stream?.usable || stream.channel !== channel) {
          stream?.end();
          this.#streams.set(server, (stream = new BlockStream(server, channel)));
        }
        stream.request(request, reply);
        return stream.cancel;
      },
      isWanted: () => this.#asking.some((call) => !call.settled),
      succeed: (response) => this.#handOut(this.#finish(), response),
      fail: (error) => this.#refuse(this.#finish(), error, count),
    });
    this.#race.start();
  };

  /** Moves as many calls as one request can serve to `#asking`, and returns their count of IDs. */
  #merge(): number {
    const asking = this.#asking;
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

  #finish(): LaneCall[] {
    const calls = this.#asking;
    this.#asking = [];
    this.#race = undefined;
    this.#flushSoon();
    return calls;
  }

  #handOut(calls: LaneCall[], { blocks, maxAgeMs }: StreamBlocksResponse): void {
    let [next, id, step, left] = [0, 0n, 0n, 0];
    for (const call of calls) {
      const bulk = call instanceof BulkCall;
      for (let owed = bulk ? call.asked : 1; owed > 0;) {
        if (left === 0) ({ first: id, step, count: left } = blocks[next++] as Block);
        const count = Math.min(owed, left);
        if (bulk) call.blocks.push({ first: id, step, count });
        else call.succeed(id);
        id += bulk ? step * BigInt(count) : step;
        owed -= count;
        left -= count;
      }
      if (!bulk) continue;
      call.wanted -= call.asked;
      if (call.wanted > 0) this.#waiting.push(call);
      else call.succeed({ blocks: call.blocks, maxAgeMs });
    }
  }

  /** A refusal that is due to the merging is not the callers' fault: they go again, in parts. */
  #refuse(calls: LaneCall[], error: TicketdError, count: number): void {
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
    if (this.#streams.size > 0 || this.#race || this.#waiting.length > 0) return;
    this.close();
    this.#onIdle();
  }
}
