import {
  type handleUnaryCall,
  type Server,
  type ServerDuplexStream,
  type ServiceDefinition,
  type UntypedServiceImplementation,
} from "@grpc/grpc-js";
import { TicketdError } from "../../../client/common/errors.js";
import type { Right } from "../../api/auth.js";
import type { Calls } from "../../api/calls.js";
import type { Call } from "../../api/method.js";
import type { Answers } from "./answers.js";
import { GrpcCall } from "./grpc-call.js";

const MAX_STREAMS = 10_000;

type Stream = ServerDuplexStream<unknown, never>;

/** The open streams of a server: counted, and ended between responses when their time is up. */
export class Streams {
  readonly #calls: Calls;
  readonly #answers: Answers;
  /** Oldest first, each with how to end it. */
  readonly #open = new Map<Call, { openedMs: number; end: (error: TicketdError) => void }>();

  constructor(calls: Calls, answers: Answers) {
    this.#answers = answers;
    this.#calls = calls;
  }

  get size(): number {
    return this.#open.size;
  }

  endOlderThan(ageMs: number, error: () => TicketdError): void {
    const nowMs = performance.now();
    for (const [call, { openedMs, end }] of this.#open) {
      if (nowMs - openedMs < ageMs) return;
      this.#open.delete(call);
      end(error());
    }
  }

  /** A stand-in for `server` that puts a library's methods under the same limits. */
  guard(server: Server, right: Right): Server {
    const addService = (service: ServiceDefinition, handlers: UntypedServiceImplementation) => {
      const guarded = Object.entries(handlers).map(([name, handler]) => {
        const method = Object.entries(service).find(
          ([key]) => key.toLowerCase() === name.toLowerCase(),
        );
        if (!method?.[1].responseStream)
          return [name, this.#answers.borrowed(handler as handleUnaryCall<unknown, unknown>)];
        const guardedHandler = (call: Stream) => {
          const fail = (error: unknown) =>
            call.emit("error", this.#answers.statusOf(this.#calls.failure(error)));
          try {
            this.admit(new GrpcCall(call), right, fail);
          } catch (error) {
            fail(error);
            return;
          }
          call.sendMetadata(this.#answers.headers());
          (handler as (call: Stream) => void)(call);
          if (!method[1].requestStream) return;
          call.on("data", () => call.writableNeedDrain && call.pause());
          call.on("drain", () => call.resume());
        };
        return [name, guardedHandler];
      });
      server.addService(service, Object.fromEntries(guarded) as UntypedServiceImplementation);
    };
    return Object.assign(Object.create(server) as Server, { addService });
  }

  /** Counts the stream among the open ones. Throws if it may not be opened. */
  admit(call: Call, right: Right, end: (error: TicketdError) => void): void {
    this.#calls.admit(right, call);
    if (this.#open.size >= MAX_STREAMS) {
      throw new TicketdError(
        "TOO_MANY_STREAMS",
        `${MAX_STREAMS} streams are open, the limit of one server. Close idle ones, or add servers`,
      );
    }
    this.#open.set(call, { openedMs: performance.now(), end });
    call.onEnd(() => this.#open.delete(call));
  }
}
