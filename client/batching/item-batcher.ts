import { TicketdError } from "../common/errors.js";
import { MAX_ITEMS } from "../common/limits.js";
import { Code } from "../common/reasons.js";
import { setImmediate } from "../common/real-time.js";
import type { UnaryRequest } from "../failover/channel.js";
import { CallQueue } from "./call-queue.js";
import type { BatcherOptions } from "./calls.js";
import {
  type CallKind,
  type CallOptions,
  isOpen,
  longestWaitMs,
  PendingCall,
} from "./pending-call.js";
import { countThatFits } from "./request-size.js";

/** More than one request is under way only while the calls that wait would fill another. */
const MAX_REQUESTS = 4;

/** A unary call that serves many items, each with a result or an error of its own. */
export interface ItemMethod<Item, Result> {
  readonly name: string;
  readonly bytesOf: (item: Item) => number;
  /** `timeoutMs` is how long the most patient of their callers will wait. */
  requestFor(items: Item[], timeoutMs: number): UnaryRequest<(Result | TicketdError)[]>;
}

type ItemCall<Item, Result> = PendingCall<Result> & { readonly item: Item };

/** The calls that one attempt carried, and what its server said of each. */
interface Answer<Item, Result> {
  readonly asked: ItemCall<Item, Result>[];
  readonly results: (Result | TicketdError)[];
}

/** Of an item's errors, only these may be its server's own. */
export const mayServeElsewhere = ({ code, reason }: TicketdError) =>
  code === Code.UNAVAILABLE || code === Code.INTERNAL || reason === "TOO_MANY_WAITING";

/**
 * The calls of one such method for one sequence. Those that arrive while a request is under way are
 * merged into the next. Items that a server could not serve move on to another, without the rest.
 */
export class ItemBatcher<Item, Result> {
  readonly #method: ItemMethod<Item, Result>;
  readonly #options: BatcherOptions;
  readonly #kind: CallKind;
  readonly #queue = new CallQueue<ItemCall<Item, Result>>();
  #maxCount = MAX_ITEMS;
  #sendDue = false;

  constructor(method: ItemMethod<Item, Result>, options: BatcherOptions) {
    this.#method = method;
    this.#options = options;
    this.#kind = { method: method.name, sequence: options.sequence, timeoutMs: options.timeoutMs };
  }

  add(item: Item, options: CallOptions | undefined): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.#sendSoon();
      const call = new PendingCall(resolve, reject, this.#kind, options);
      this.#queue.add(Object.assign(call, { item }));
    });
  }

  close(error?: TicketdError): void {
    this.#queue.close(error);
  }

  /** At the end of the turn, so that callers who were just answered and call again go together. */
  #sendSoon(): void {
    if (this.#sendDue) return;
    this.#sendDue = true;
    setImmediate(() => {
      this.#sendDue = false;
      this.#sendWaiting();
    });
  }

  #sendWaiting(): void {
    const bytesOf = ({ item }: ItemCall<Item, Result>) => this.#method.bytesOf(item);
    while (this.#queue.waiting.length > 0 && this.#queue.requests.length < MAX_REQUESTS) {
      const { waiting } = this.#queue;
      const count = countThatFits(waiting, bytesOf, this.#maxCount);
      if (this.#queue.requests.length > 0 && count === waiting.length) return;
      const calls = waiting.splice(0, count).filter(isOpen);
      if (calls.length > 0) this.#send(calls);
    }
    if (this.#queue.isEmpty && !this.#sendDue) this.#options.onIdle();
  }

  #send(calls: ItemCall<Item, Result>[]): void {
    const { picker, timeoutMs } = this.#options;
    const done = () => {
      this.#queue.end(calls);
      this.#sendSoon();
    };
    this.#queue.start<Answer<Item, Result>>(picker, calls, {
      givesIds: true,
      patienceMs: timeoutMs / 2,
      send: (_, channel, reply, clusterId) => {
        const asked = calls.filter(isOpen);
        const items = asked.map(({ item }) => item);
        const request = this.#method.requestFor(items, longestWaitMs(asked));
        const decode = (bytes: Buffer) => ({ asked, results: request.decode(bytes) });
        return channel.call({ ...request, decode }, clusterId, reply);
      },
      takeParts: (answer) => this.#settle(answer),
      succeed: done,
      fail: (error) => {
        this.#refused(calls.filter(isOpen), error);
        done();
      },
    });
  }

  /** Returns the error of a call that it has left open, if there is one. */
  #settle({ asked, results }: Answer<Item, Result>): TicketdError | undefined {
    if (results.length !== asked.length) {
      return new TicketdError("INTERNAL", "its answer does not hold the items asked for");
    }
    let refusal: TicketdError | undefined;
    for (const [at, call] of asked.entries()) {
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
      this.#queue.putBack(calls);
    } else {
      for (const call of calls) call.fail(error);
    }
  }
}
