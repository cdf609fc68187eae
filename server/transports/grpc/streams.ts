import {
  type handleUnaryCall,
  type Server,
  type ServerDuplexStream,
  status as Status,
  type UntypedServiceImplementation,
} from "@grpc/grpc-js";
import { TicketdError } from "../../../client/common/errors.js";
import { performance } from "../../../client/common/real-time.js";
import type { Right } from "../../api/auth.js";
import type { Answers } from "./answers.js";
import { GrpcCall } from "./grpc-call.js";

const MAX_STREAMS = 10_000;

/** The open streams of a server: counted, and ended between responses when their time is up. */
export class Streams {
  readonly #answers: Answers;
  /** Oldest first, each with how to end it. */
  readonly #open = new Map<GrpcCall, { openedMs: number; fail: (error: TicketdError) => void }>();

  constructor(answers: Answers) {
    this.#answers = answers;
  }

  endOlderThan(ageMs: number, error: () => TicketdError): void {
    const nowMs = performance.now();
    for (const [call, { openedMs, fail }] of this.#open) {
      if (nowMs - openedMs < ageMs) return;
      this.#open.delete(call);
      fail(error());
    }
  }

  /** Counts a stream among the open ones, or refuses it. `whenIdle` may put off its end. */
  admit(call: GrpcCall, right: Right, whenIdle = (end: () => void) => end()): boolean {
    const { calls } = this.#answers;
    let failed = false;
    const fail = (error: unknown) =>
      whenIdle(() => {
        failed = true;
        call.stream.emit("error", this.#answers.statusOf(calls.failure(error, undefined, call)));
      });
    try {
      calls.admit(right, call);
      if (this.#open.size >= MAX_STREAMS) {
        throw new TicketdError(
          "TOO_MANY_STREAMS",
          `${MAX_STREAMS} streams are open, the limit of one server. Close idle ones, or add servers`,
        );
      }
    } catch (error) {
      fail(error);
      return false;
    }
    this.#open.set(call, { openedMs: performance.now(), fail });
    call.onEnd(() => {
      this.#open.delete(call);
      // Tracing ends a span on "finish" or "error", and a stream whose caller left has had neither.
      if (!failed)
        call.stream.emit("error", { code: Status.CANCELLED, message: "the caller left" });
    });
    return true;
  }

  /** A stand-in for `server` that puts a library's methods under the same limits. */
  guard(server: Server, right: Right): Pick<Server, "addService"> {
    return {
      addService: (service, handlers) => {
        const guarded = Object.entries(handlers).map(([name, handler]) => {
          const [, method] =
            Object.entries(service).find(([key]) => key.toLowerCase() === name.toLowerCase()) ?? [];
          if (!method?.responseStream)
            return [name, this.#answers.borrowed(handler as handleUnaryCall<unknown, unknown>)];
          const guardedHandler = (stream: ServerDuplexStream<unknown, never>) => {
            const call = new GrpcCall(stream);
            if (!this.admit(call, right)) return;
            this.#answers.begin(call);
            (handler as (own: typeof stream) => void)(stream);
            if (!method.requestStream) return;
            stream.on("data", () => stream.writableNeedDrain && stream.pause());
            stream.on("drain", () => stream.resume());
          };
          return [name, guardedHandler];
        });
        server.addService(service, Object.fromEntries(guarded) as UntypedServiceImplementation);
      },
    };
  }
}
