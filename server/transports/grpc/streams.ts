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
import type { Calls } from "../../api/calls.js";
import type { Drawn } from "../../api/encode.js";
import type { Method } from "../../api/method.js";
import { GrpcCall } from "./grpc-call.js";

const MAX_STREAMS = 10_000;
/** Responses that a caller may leave unread before the server stops reading its requests. */
const MAX_UNSENT = 4;
const WORKING: Drawn = { blocks: [], maxAgeMs: 0, working: true };

export type UnaryHandler = handleUnaryCall<object, unknown>;

/** The open streams of a server: counted, and ended between responses when their time is up. */
export class Streams {
  readonly #calls: Calls;
  /** Oldest first, each with how to end it. */
  readonly #open = new Map<GrpcCall, { openedMs: number; fail: (error: TicketdError) => void }>();

  constructor(calls: Calls) {
    this.#calls = calls;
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
  #admit(call: GrpcCall, right: Right, whenIdle = (end: () => void) => end()): boolean {
    let failed = false;
    const fail = (error: unknown) =>
      whenIdle(() => {
        failed = true;
        call.stream.emit("error", call.statusOf(this.#calls.failure(error, undefined, call)));
      });
    try {
      this.#calls.admit(right, call);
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

  /** Answers each request of a stream with one response, in order. */
  serve(method: Method, stream: ServerDuplexStream<object, unknown>): void {
    const call = new GrpcCall(this.#calls, stream, () => unsent === 0 && write(WORKING));
    let answering = false;
    let unsent = 0;
    /** Set once the stream is to end, which waits for the request in hand. */
    let end: (() => void) | undefined;
    const endWith = (last: () => void) => {
      if (end) return;
      end = last;
      if (!answering) end();
    };
    const mayRead = () => !answering && !end && unsent < MAX_UNSENT;
    const sent = () => {
      unsent--;
      if (mayRead()) stream.resume();
    };
    const write = (response: unknown) => {
      call.begin();
      unsent++;
      stream.write(response, sent);
    };
    const reply = (error: TicketdError | undefined, response?: unknown) => {
      answering = false;
      if (error) end = () => stream.emit("error", call.statusOf(error));
      else write(response);
      if (end) end();
      else if (mayRead()) stream.resume();
    };
    if (!this.#admit(call, method.right, endWith)) return;
    stream.on("end", () => endWith(() => stream.end(call.headers())));
    stream.on("data", (request: object) => {
      if (end) return;
      answering = true;
      // Admits each request anew, so that a token which is rotated out stops on open streams too.
      this.#calls.answer(method, request, call, reply);
      if (!mayRead()) stream.pause();
    });
  }

  /** A stand-in for `server` that puts a library's methods under the same limits. */
  guard(server: Server, right: Right): Pick<Server, "addService"> {
    return {
      addService: (service, handlers) => {
        const guarded = Object.entries(handlers).map(([name, handler]) => {
          const [, method] =
            Object.entries(service).find(([key]) => key.toLowerCase() === name.toLowerCase()) ?? [];
          if (!method?.responseStream) return [name, this.#guardUnary(handler as UnaryHandler)];
          const guardedHandler = (stream: ServerDuplexStream<unknown, never>) => {
            const call = new GrpcCall(this.#calls, stream);
            if (!this.#admit(call, right)) return;
            call.begin();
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

  /** Makes a library's unary handler keep to the cluster. It answers also while draining. */
  #guardUnary(handler: UnaryHandler): UnaryHandler {
    return (stream, send) => {
      const call = new GrpcCall(this.#calls, stream);
      const refusal = this.#calls.wrongCluster(call);
      if (refusal) {
        send(call.statusOf(this.#calls.failure(refusal)));
        return;
      }
      handler(stream, (error, response) => {
        if (!error) call.begin();
        send(error && Object.assign(error, { metadata: call.headers() }), response);
      });
    };
  }
}
