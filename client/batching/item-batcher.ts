import { TicketdError } from "../common/errors.js";
import { MAX_ITEMS } from "../common/limits.js";
import { Code } from "../common/reasons.js";
import { setImmediate } from "../common/real-time.js";
import type { UnaryRequest } from "../failover/channel.js";
import { HedgedRequest } from "../failover/hedged-request.js";
import type { ServerPicker } from "../failover/server-picker.js";
import { Deadlines } from "./deadlines.js";
import {
  type CallKind,
  type CallOptions,
  longestWaitMs,
  MAX_WAITING_CALLS,
  PendingCall,
  tooManyCalls,
} from "./pending-call.js";
import { countThatFits } from "./request-size.js";

/** More than one request is under way only while the calls that wait would fill another. */
const MAX_REQUESTS = 4;

/** A unary call that serves many items, each with a result or an error of its own. */
export interface ItemMethod<Item, Result> {
  readonly bytesOf: (item: Item) => number;
  /** `timeoutMs` is how long the most patient of their callers will wait. */
  requestFor(items: Item[], timeoutMs: number): UnaryRequest<(Result | TicketdError)[]>;
}

export interface ItemBatcherOptions {
  readonly kind: CallKind;
  readonly picker: ServerPicker;
  /** It has closed itself, having no calls left. */
  readonly onIdle: () => void;
}

interface ItemCall<Item, Result> {
  readonly item: Item;
  readonly call: PendingCall<Result>;
}

/** The calls that one attempt carried, and what its server said of each. */
interface Answer<Item, Result> {
  readonly asked: ItemCall<Item, Result>[];
  readonly results: (Result | TicketdError)[];
}

const isOpen = ({ call }: { call: PendingCall<never> }) => !call.settled;

/** Of an item's errors, only these may be its server's own. */
export const mayServeElsewhere = ({ code, reason }: TicketdError) =>
  code === Code.UNAVAILABLE || code === Code.INTERNAL || reason === "TOO_MANY_WAITING";

/**
 * The calls of one such method for one sequence. Those that arrive while a request is under way are
 * merged into the next. Items that a server could not serve move on to another, without the rest.
 */
export class ItemBatcher<Item, Result> {
  readonly #method: ItemMethod<Item, Result>;
  readonly #options: ItemBatcherOptions;
  readonly #requests = new Map<HedgedRequest<Answer<Item, Result>>, ItemCall<Item, Result>[]>();
  readonly #deadlines = new Deadlines(
    () => this.#calls(),
    () => [...this.#requests.keys()][0]?.describe() ?? "no server had been asked yet",
  );
  #waiting: ItemCall<Item, Result>[] = [];
  #maxCount = MAX_ITEMS;
  #sendDue = false;
  #closed = false;

  constructor(method: ItemMethod<Item, Result>, options: ItemBatcherOptions) {
    this.#method = method;
    this.#options = options;
    options.picker.failover.stops.hold();
  }

  add(item: Item, options: CallOptions | undefined): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.#sendSoon();
      if (this.#waiting.length >= MAX_WAITING_CALLS) throw tooManyCalls();
      const call = new PendingCall(resolve, reject, this.#options.kind, options);
      this.#waiting.push({ item, call });
      this.#deadlines.watch(call.deadlineMs);
    });
  }

  close(error?: TicketdError): void {
    this.#closed = true;
    this.#options.picker.failover.stops.release();
    this.#deadlines.stop();
    for (const hedged of this.#requests.keys()) hedged.cancel();
    if (error) for (const call of this.#calls()) call.fail(error);
  }

  #calls(): PendingCall<Result>[] {
    return [...this.#requests.values(), this.#waiting].flat().map(({ call }) => call);
  }

  /** At the end of the turn, so that callers who were just answered and call again go together. */
  #sendSoon(): void {
    if (this.#sendDue) return;
    this.#sendDue = true;
    setImmediate(() => {
      this.#sendDue = false;
      if (!this.#closed) this.#sendWaiting();
    });
  }

  #sendWaiting(): void {
    const waiting = this.#waiting;
    while (waiting.length > 0 && this.#requests.size < MAX_REQUESTS) {
      const count = countThatFits(
        waiting,
        ({ item }) => this.#method.bytesOf(item),
        this.#maxCount,
      );
      if (this.#requests.size > 0 && count === waiting.length) return;
      const batch = waiting.splice(0, count).filter(isOpen);
      if (batch.length > 0) this.#send(batch);
    }
    if (this.#requests.size > 0 || this.#sendDue) return;
    this.close();
    this.#options.onIdle();
  }

  #send(batch: ItemCall<Item, Result>[]): void {
    const { picker, kind } = this.#options;
    const done = () => {
      this.#requests.delete(hedged);
      this.#sendSoon();
    };
    const hedged = new HedgedRequest<Answer<Item, Result>>(picker, {
      givesIds: true,
      patienceMs: kind.timeoutMs / 2,
      context: batch[0]?.call.context,
      send: (link, channel, reply) => {
        const asked = batch.filter(isOpen);
        const request = this.#method.requestFor(
          asked.map(({ item }) => item),
          longestWaitMs(asked.map(({ call }) => call)),
        );
        const decode = (bytes: Buffer) => ({ asked, results: request.decode(bytes) });
        const expected = picker.failover.list.guard.expectedOf(link);
        return channel.call({ ...request, decode }, expected, reply);
      },
      isWanted: () => batch.some(isOpen),
      takeParts: (answer) => this.#settle(answer),
      succeed: done,
      fail: (error) => {
        this.#refused(batch.filter(isOpen), error);
        done();
      },
    });
    this.#requests.set(hedged, batch);
    hedged.start();
  }

  /** Returns the error of a call that it has left open, if there is one. */
  #settle({ asked, results }: Answer<Item, Result>): TicketdError | undefined {
    if (results.length !== asked.length) {
      return new TicketdError("INTERNAL", "its answer does not hold the items asked for");
    }
    let refusal: TicketdError | undefined;
    for (const [at, { call }] of asked.entries()) {
      const result = results[at] as Result | TicketdError;
      if (!(result instanceof TicketdError)) call.succeed(result);
      else if (!mayServeElsewhere(result)) call.fail(result);
      else if (!call.settled) refusal = result;
    }
    return refusal;
  }

  /** A refusal that is due to the merging is not the callers' fault: they are sent again in parts. */
  #refused(calls: ItemCall<Item, Result>[], error: TicketdError): void {
    const fitting = error.reason === "SEQUENCE_EXHAUSTED" ? calls.length / 2 : error.maxCount;
    if (fitting !== undefined && fitting >= 1 && fitting < calls.length) {
      this.#maxCount = Math.floor(fitting);
      this.#waiting.unshift(...calls);
    } else {
      for (const { call } of calls) call.fail(error);
    }
  }
}
