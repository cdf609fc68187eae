import { messageOf, quote, TicketdError } from "../../client/common/errors.js";
import {
  clearInterval,
  clearTimeout,
  performance,
  setInterval,
  setTimeout,
} from "../../client/common/real-time.js";
import {
  MAX_COUNT_TRAILER,
  REASON_TRAILER,
  RETRY_AFTER_TRAILER,
  withoutSince,
} from "../../client/common/reasons.js";
import { nearest } from "../../client/common/suggest.js";
import type { Log } from "../core/runtime.js";
import type { Auth, Right } from "./auth.js";
import { type Caller, checkMayUse, mayUse } from "./caller.js";
import { Asker, type Call, type Method, rightFor } from "./method.js";

/** The deadline of a call that names none. */
const DEFAULT_TIMEOUT_MS = 30_000;
/** A caller may send unknown names without end, so each is compared with no more than this many. */
const MAX_COMPARED = 1000;

export interface CallObserver {
  answered(method: string, seconds: number, caller: string, request: { count?: number }): void;
  /** With no caller if it failed before one was known. */
  failed(reason: string, caller?: string, peer?: string): void;
  /** IDs, or new gapless numbers, that a caller was given. */
  issued(caller: string, sequence: string, count: number): void;
}

export type Reply = (error: TicketdError | undefined, response?: unknown) => void;

export function draining(): TicketdError {
  return new TicketdError("DRAINING", "this server is shutting down. Try another");
}

/** What every transport tells of an error, besides its status and its message. */
export function trailersOf({ reason, maxCount, retryAfterMs }: TicketdError): [string, string][] {
  const trailers: [string, string][] = [[REASON_TRAILER, reason]];
  if (maxCount !== undefined) trailers.push([MAX_COUNT_TRAILER, String(maxCount)]);
  if (retryAfterMs !== undefined) trailers.push([RETRY_AFTER_TRAILER, String(retryAfterMs)]);
  return trailers;
}

/** The request in `bytes`, or the error that `answer` gives in its place. */
export function readRequest(method: Method, bytes: Buffer): object {
  try {
    return method.requestDeserialize(bytes);
  } catch {
    return new TicketdError(
      "MALFORMED_MESSAGE",
      "the request is not a valid protobuf message. Generate the stubs from ticketd's .proto files",
    );
  }
}

/** This release has the fields that the mark stands for, so only what is before it counts. */
function clusterAskedBy({ cluster }: Call): string | undefined {
  return cluster && withoutSince(cluster);
}

function timedOut(): TicketdError {
  const waited = `no answer was ready within ${DEFAULT_TIMEOUT_MS / 1000} s`;
  return new TicketdError("TIMEOUT", `${waited}. To wait longer, give the call a deadline`);
}

/** What every call goes through: the token, the cluster, draining, timing, and errors made fit to send. */
export class Calls {
  observer: CallObserver | undefined;
  /** Streams are then refused. A single request that has arrived is still answered. */
  draining = false;
  /** Undefined until a node has answered. */
  readonly clusterId: () => string | undefined;
  readonly #auth: Auth;
  readonly #log: Log;
  readonly #loaded: ReadonlyMap<string, unknown>;

  /** `loaded` has the sequences that this server has been asked for, by name. */
  constructor(
    auth: Auth,
    log: Log,
    clusterId: () => string | undefined,
    loaded: ReadonlyMap<string, unknown> = new Map(),
  ) {
    this.clusterId = clusterId;
    this.#auth = auth;
    this.#log = log;
    this.#loaded = loaded;
  }

  /** Throws unless a stream may be opened. */
  admit(right: Right, call: Call): void {
    this.#allow(right, call, this.#identify(right, call));
    if (this.draining) throw draining();
  }

  #identify(right: Right, call: Call): Caller {
    // Before the token: a stranger does not know it, and that would hide the cause.
    const refusal = this.wrongCluster(call);
    if (refusal) throw refusal;
    return this.#auth.identify(right, call.authorization);
  }

  #allow(right: Right, call: Call, caller: Caller): void {
    if (right !== "admin") return;
    this.#auth.require(right, caller, call.forwarded);
    if (clusterAskedBy(call) && !this.clusterId()) {
      throw new TicketdError(
        "NO_NODE",
        "this server has reached no node yet, so it cannot tell which cluster it would change",
      );
    }
  }

  wrongCluster(call: Call): TicketdError | undefined {
    const cluster = clusterAskedBy(call);
    const own = cluster && this.clusterId();
    if (!own || own === cluster || own === cluster.trim().toLowerCase()) return undefined;
    return new TicketdError(
      "WRONG_CLUSTER",
      `this server is of cluster ${own}, and the request is for ${quote(cluster)}. ` +
        "Correct the list of servers, or the cluster id",
    );
  }

  /**
   * Replies once, and without a turn of the event loop if the handler has its result at once. A
   * request that could not be read is passed as an error, which only an admitted caller hears of.
   */
  answer(method: Method, request: object, call: Call, reply: Reply): void {
    const startedMs = this.observer ? performance.now() : 0;
    let caller: Caller | undefined;
    const fail = (error: unknown) => reply(this.failure(error, caller, call));
    const succeed = (response: unknown) => {
      // Again, since the server may have learnt its cluster only while the call waited.
      const refusal = this.wrongCluster(call);
      if (refusal) {
        fail(refusal);
        return;
      }
      reply(undefined, response);
      const { name } = caller as Caller;
      this.observer?.answered(method.name, (performance.now() - startedMs) / 1000, name, request);
    };
    let result;
    try {
      const right = rightFor(method, request);
      caller = this.#identify(right, call);
      this.#allow(right, call, caller);
      if (request instanceof TicketdError) throw request;
      if (method.sequenceOf) checkMayUse(caller, method.sequenceOf(request));
      const asker = new Asker(call, caller, request);
      result = method.handle(request, asker);
      if (result instanceof Promise) result = this.#waitFor(result, method, request, asker);
    } catch (error) {
      fail(error);
      return;
    }
    if (result instanceof Promise) result.then(succeed, fail);
    else succeed(result);
  }

  async #waitFor(result: Promise<unknown>, method: Method, request: object, asker: Asker) {
    const { working } = asker.call;
    let ticker, timer;
    // Lets a caller that asked for it tell slow nodes from a silent server.
    if (working && method.isWorking) {
      ticker = setInterval(() => {
        // The word travels behind headers, which must name the cluster.
        if (!asker.cancelled && this.clusterId() && method.isWorking?.(request)) working.say();
      }, working.everyMs);
    }
    try {
      // A deadline of the caller's is kept by its transport. Once it is answered, a call counts as cancelled.
      if (asker.deadlineMs !== undefined) return await result;
      return await new Promise((resolve, reject) => {
        timer = setTimeout(() => reject(timedOut()), DEFAULT_TIMEOUT_MS);
        result.then(resolve, reject);
      });
    } catch (cause) {
      // Only the nodes can say that a name is unknown, so a call that fails at once needs no suggestion.
      throw this.#withSuggestion(cause, method.sequenceOf?.(request), asker.from);
    } finally {
      clearInterval(ticker);
      clearTimeout(timer);
    }
  }

  /** A misspelt name is not met with the advice to create it. A suggestion asks no node. */
  #withSuggestion(cause: unknown, name: string | undefined, caller: Caller): unknown {
    if (!name || !(cause instanceof TicketdError) || cause.reason !== "UNKNOWN_SEQUENCE")
      return cause;
    const meant = nearest(name, this.#namesFor(caller));
    if (meant === undefined || meant === name) return cause;
    const message = `there is no sequence "${name}": did you mean ${meant}?`;
    return new TicketdError(cause.reason, message, { cause });
  }

  *#namesFor(caller: Caller): Generator<string> {
    let left = MAX_COMPARED;
    for (const name of this.#loaded.keys()) {
      if (left-- === 0) return;
      if (mayUse(caller, name)) yield name;
    }
  }

  /** Of the IDs `taken` from the caller's quota, it counts those `given`, and gives the rest back. */
  settle({ from }: Asker, sequence: string, taken: number, given: number): void {
    from.quota?.giveBack(taken - given);
    if (given > 0) this.observer?.issued(from.name, sequence, given);
  }

  /** Counts a failed call, and returns what its caller may be told. */
  failure(cause: unknown, caller?: Caller, call?: Call): TicketdError {
    if (cause instanceof TicketdError) {
      this.observer?.failed(cause.reason, caller?.name, call?.peer());
      return cause;
    }
    // Not its other fields: Postgres's may quote a row, with a template's key in it.
    const stack = cause instanceof Error ? cause.stack : undefined;
    this.#log.error({ stack }, `a call failed unexpectedly: ${messageOf(cause)}`);
    const told = new TicketdError("INTERNAL", "the server failed; its log has the cause");
    return this.failure(told, caller, call);
  }
}
