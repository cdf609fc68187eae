import { messageOf, TicketdError } from "../../client/common/errors.js";
import type { Log } from "../core/runtime.js";
import type { Auth, Right } from "./auth.js";
import type { Call, Method } from "./method.js";

export interface CallObserver {
  answered(method: string, seconds: number): void;
  failed(reason: string): void;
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

/** What every call goes through: the token, draining, timing, and errors made fit to send. */
export class Calls {
  observer: CallObserver | undefined;
  draining = false;
  readonly #auth: Auth;
  readonly #log: Log;

  constructor(auth: Auth, log: Log) {
    this.#auth = auth;
    this.#log = log;
  }

  /** Throws unless the call may go ahead. */
  admit(right: Right, call: Call): void {
    this.#auth.require(right, call.authorization);
    if (this.draining) throw draining();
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
    const succeed = (response: Response) => {
      reply(undefined, response);
      this.observer?.answered(method.name, (performance.now() - startedMs) / 1000);
    };
    let result;
    try {
      this.admit(method.right, call);
      if (request instanceof TicketdError) throw request;
      result = method.handle(request, call);
    } catch (error) {
      reply(this.failure(error));
      return;
    }
    if (result instanceof Promise)
      result.then(succeed, (error: unknown) => reply(this.failure(error)));
    else succeed(result);
  }

  /** Counts a failed call, and returns what its caller may be told. */
  failure(cause: unknown): TicketdError {
    if (!(cause instanceof TicketdError)) {
      this.#log.error({ err: cause }, `a call failed unexpectedly: ${messageOf(cause)}`);
      return this.failure(new TicketdError("INTERNAL", "the server failed; its log has the cause"));
    }
    this.observer?.failed(cause.reason);
    return cause;
  }
}
