import { messageOf, quote, TicketdError } from "../../client/common/errors.js";
import {
  clearInterval,
  clearTimeout,
  performance,
  setInterval,
  setTimeout,
} from "../../client/common/real-time.js";
import { withoutSince } from "../../client/common/reasons.js";
import type { Log } from "../core/runtime.js";
import type { Auth, Right } from "./auth.js";
import { type Caller, checkMayUse } from "./caller.js";
import { type Call, type Method, rightFor } from "./method.js";

/** The deadline of a call that names none. */
const DEFAULT_TIMEOUT_MS = 30_000;

export interface CallObserver {
  answered(method: string, seconds: number, caller: string, request: unknown): void;
  /** With no caller if it failed before one was known. */
  failed(reason: string, caller?: string, peer?: string): void;
  /** IDs, or new gapless numbers, that a caller was given. */
  issued?(caller: string, sequence: string, count: number): void;
}

export type Reply<Response> = (error: TicketdError | undefined, response?: Response) => void;

export function draining(): TicketdError {
  return new TicketdError("DRAINING", "this server is shutting down. Try another");
}

/** The request in `bytes`, or the error that `answer` gives in its place. */
export function readRequest(method: Method, bytes: Buffer): unknown {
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

/** A deadline of the caller's is kept by its transport. Once it is answered, a call counts as cancelled. */
function withDeadline<Response>(request: unknown, call: Call, result: Promise<Response>) {
  if (call.deadlineMs !== undefined || (request as { timeoutMs?: number }).timeoutMs) return result;
  return new Promise<Response>((resolve, reject) => {
    const timer = setTimeout(() => {
      const waited = `no answer was ready within ${DEFAULT_TIMEOUT_MS / 1000} s`;
      reject(new TicketdError("TIMEOUT", `${waited}. To wait longer, give the call a deadline`));
    }, DEFAULT_TIMEOUT_MS);
    void result.then(resolve, reject).finally(() => clearTimeout(timer));
  });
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

  constructor(auth: Auth, log: Log, clusterId: () => string | undefined) {
    this.clusterId = clusterId;
    this.#auth = auth;
    this.#log = log;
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
  answer<Request, Response>(
    method: Method<Request, Response>,
    request: Request | TicketdError,
    call: Call,
    reply: Reply<Response>,
  ): void {
    const startedMs = this.observer ? performance.now() : 0;
    let caller: Caller | undefined;
    const fail = (error: unknown) => reply(this.failure(error, caller, call));
    const succeed = (response: Response) => {
      // Again, since the server may have learnt its cluster only while the call waited.
      const refusal = this.wrongCluster(call);
      if (refusal) {
        fail(refusal);
        return;
      }
      reply(undefined, response);
      this.observer?.answered(
        method.name,
        (performance.now() - startedMs) / 1000,
        (caller as Caller).name,
        request,
      );
    };
    let result;
    try {
      const right = request instanceof TicketdError ? method.right : rightFor(method, request);
      caller = this.#identify(right, call);
      this.#allow(right, call, caller);
      if (request instanceof TicketdError) throw request;
      if (method.sequenceOf) checkMayUse(caller, method.sequenceOf(request));
      result = method.handle(request, call, caller);
    } catch (error) {
      fail(error);
      return;
    }
    if (result instanceof Promise)
      this.#sayWorking(method, request, call, withDeadline(request, call, result)).then(
        succeed,
        fail,
      );
    else succeed(result);
  }

  /** Lets a caller that asked for it tell slow nodes from a silent server, until `result` settles. */
  #sayWorking<Request, Response>(
    method: Method<Request, Response>,
    request: Request,
    call: Call,
    result: Promise<Response>,
  ): Promise<Response> {
    const { working } = call;
    if (!working || !method.isWorking) return result;
    const timer = setInterval(() => {
      // The word travels behind headers, which must name the cluster.
      if (!call.cancelled && this.clusterId() && method.isWorking?.(request)) working.say();
    }, working.everyMs);
    return result.finally(() => clearInterval(timer));
  }

  /** Counts a failed call, and returns what its caller may be told. */
  failure(cause: unknown, caller?: Caller, call?: Call): TicketdError {
    if (!(cause instanceof TicketdError)) {
      // Not its other fields: Postgres's may quote a row, with a template's key in it.
      const stack = cause instanceof Error ? cause.stack : undefined;
      this.#log.error({ stack }, `a call failed unexpectedly: ${messageOf(cause)}`);
      return this.failure(
        new TicketdError("INTERNAL", "the server failed; its log has the cause"),
        caller,
        call,
      );
    }
    this.observer?.failed(cause.reason, caller?.name, call?.peer());
    return cause;
  }
}
