import {
  Metadata,
  type MethodDefinition,
  type sendUnaryData,
  type ServerUnaryCall,
  type StatusObject,
} from "@grpc/grpc-js";
import { messageOf, TicketdError } from "../../client/common/errors.js";
import { MAX_COUNT_TRAILER, REASON_TRAILER } from "../../client/common/reasons.js";
import type { Log } from "../core/runtime.js";
import type { Auth, Right } from "../api/auth.js";

export interface CallObserver {
  answered(method: string, seconds: number): void;
  failed(reason: string): void;
}

export function draining(): TicketdError {
  return new TicketdError("DRAINING", "this server is shutting down. Try another");
}

/** Stands in for a request that could not be read. */
const MALFORMED = Object.freeze({});

/** Left to itself, grpc-js answers a malformed request with INTERNAL and no reason. */
export function tolerant<Request, Response>(
  method: MethodDefinition<Request, Response>,
): MethodDefinition<Request, Response> {
  return {
    ...method,
    requestDeserialize(bytes) {
      try {
        return method.requestDeserialize(bytes);
      } catch {
        return MALFORMED as Request;
      }
    },
  };
}

/** What every call goes through: the token, draining, timing, and errors turned into statuses. */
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
  admit(right: Right, metadata: Metadata, request?: unknown): void {
    this.#auth.require(right, metadata);
    if (this.draining) throw draining();
    if (request !== MALFORMED) return;
    throw new TicketdError(
      "MALFORMED_MESSAGE",
      "the request is not a valid protobuf message. Generate the stubs from ticketd's .proto files",
    );
  }

  /** Runs `handle`, and passes on its result without a turn of the event loop if it has one at once. */
  answer<Response>(
    method: string,
    handle: () => Response | Promise<Response>,
    reply: (error: StatusObject | null, response?: Response) => void,
  ): void {
    const startedMs = this.observer ? performance.now() : 0;
    const succeed = (response: Response) => {
      reply(null, response);
      this.observer?.answered(method, (performance.now() - startedMs) / 1000);
    };
    let result;
    try {
      result = handle();
    } catch (error) {
      reply(this.statusOf(error));
      return;
    }
    if (result instanceof Promise)
      result.then(succeed, (error: unknown) => reply(this.statusOf(error)));
    else succeed(result);
  }

  unary<Request, Response>(
    method: string,
    right: Right,
    handle: (
      request: Request,
      call: ServerUnaryCall<Request, Response>,
    ) => Response | Promise<Response>,
  ) {
    return (call: ServerUnaryCall<Request, Response>, reply: sendUnaryData<Response>): void => {
      const admitted = () => {
        this.admit(right, call.metadata, call.request);
        return handle(call.request, call);
      };
      this.answer(method, admitted, reply);
    };
  }

  statusOf(cause: unknown): StatusObject {
    if (!(cause instanceof TicketdError)) {
      this.#log.error({ err: cause }, `a call failed unexpectedly: ${messageOf(cause)}`);
      return this.statusOf(
        new TicketdError("INTERNAL", "the server failed; its log has the cause"),
      );
    }
    this.observer?.failed(cause.reason);
    const metadata = new Metadata();
    metadata.set(REASON_TRAILER, cause.reason);
    if (cause.maxCount !== undefined) metadata.set(MAX_COUNT_TRAILER, String(cause.maxCount));
    // It travels in a header, which peers limit to 8 kB, and must be whole characters to be encoded.
    const details = Buffer.from(cause.message).toString("utf8", 0, 2000);
    // eslint-disable-next-line @typescript-eslint/no-unsafe-enum-assignment -- the same numbers
    return { code: cause.code, details, metadata };
  }
}
