import type {
  handleUnaryCall,
  Server,
  ServerDuplexStream,
  ServerWritableStream,
  ServiceDefinition,
  UntypedServiceImplementation,
} from "@grpc/grpc-js";
import { TicketdError } from "../../client/common/errors.js";
import type { Right } from "../api/auth.js";
import type { Calls } from "../api/calls.js";
import type { Method } from "../api/method.js";
import type { Answers } from "./answers.js";
import { GrpcCall } from "./grpc-call.js";

const MAX_STREAMS = 10_000;
/** Responses that a caller may leave unread before the server stops reading its requests. */
const MAX_UNSENT = 4;

type Stream = ServerWritableStream<unknown, never> | ServerDuplexStream<unknown, never>;

/** The open streams of a server: counted, and ended between responses when their time is up. */
export class Streams {
  readonly #calls: Calls;
  readonly #answers: Answers;
  /** Oldest first, each with how to end it. */
  readonly #open = new Map<Stream, { openedMs: number; end: (error: TicketdError) => void }>();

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

  /** A handler that answers each request with one response, in order. */
  inTurn(method: Method) {
    return (call: ServerDuplexStream<unknown, unknown>): void => {
      const apiCall = new GrpcCall(call);
      let answering = false;
      let begun = false;
      let unsent = 0;
      let over = false;
      /** What to do once the request in hand is answered. */
      let finish: (() => void) | undefined;
      const finishWith = (last: () => void) => {
        finish ??= last;
        if (answering || over) return;
        over = true;
        finish();
      };
      const readOn = () => {
        if (!answering && unsent < MAX_UNSENT && call.isPaused()) call.resume();
      };
      const sent = () => {
        unsent--;
        readOn();
      };
      const reply = (error: TicketdError | undefined, response?: unknown) => {
        answering = false;
        if (error) {
          finish = () => call.emit("error", this.#answers.statusOf(error));
        } else {
          if (!begun) call.sendMetadata(this.#answers.headers());
          begun = true;
          unsent++;
          call.write(response, sent);
        }
        if (finish) finishWith(finish);
        else readOn();
      };
      const fail = (error: TicketdError) => finishWith(() => this.#fail(call, error));
      if (!this.#admit(call, method.right, fail)) return;
      call.on("end", () => finishWith(() => call.end(this.#answers.headers())));
      call.on("data", (request: unknown) => {
        if (!over) {
          answering = true;
          // Admits each request anew, so that a token which is rotated out stops on open streams too.
          this.#calls.answer(method, request, apiCall, reply);
        }
        if (answering || over || unsent >= MAX_UNSENT) call.pause();
      });
    };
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
        const guardedHandler = (call: ServerDuplexStream<unknown, never>) => {
          if (!this.#admit(call, right, (error) => this.#fail(call, error))) return;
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

  #admit(call: Stream, right: Right, end: (error: TicketdError) => void): boolean {
    try {
      this.#calls.admit(right, new GrpcCall(call));
      if (this.#open.size >= MAX_STREAMS) {
        throw new TicketdError(
          "TOO_MANY_STREAMS",
          `${MAX_STREAMS} streams are open, the limit of one server. Close idle ones, or add servers`,
        );
      }
    } catch (error) {
      this.#fail(call, error);
      return false;
    }
    this.#open.set(call, { openedMs: performance.now(), end });
    // grpc-js emits this however the call ends.
    call.once("cancelled", () => this.#open.delete(call));
    return true;
  }

  #fail(call: Stream, error: unknown): void {
    call.emit("error", this.#answers.statusOf(this.#calls.failure(error)));
  }
}
