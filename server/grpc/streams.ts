import type {
  Server,
  ServerDuplexStream,
  ServerWritableStream,
  ServiceDefinition,
  UntypedServiceImplementation,
} from "@grpc/grpc-js";
import { TicketdError } from "../../client/common/errors.js";
import type { Right } from "../api/auth.js";
import type { Calls } from "./calls.js";

const MAX_STREAMS = 10_000;
/** Responses that a caller may leave unread before the server stops reading its requests. */
const MAX_UNSENT = 4;

type Stream = ServerWritableStream<unknown, never> | ServerDuplexStream<unknown, never>;

/** The open streams of a server: counted, and ended between responses when their time is up. */
export class Streams {
  readonly #calls: Calls;
  /** Oldest first, each with how to end it. */
  readonly #open = new Map<Stream, { openedMs: number; end: (error: TicketdError) => void }>();

  constructor(calls: Calls) {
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
  inTurn<Request, Response>(
    method: string,
    handle: (
      request: Request,
      call: ServerDuplexStream<Request, Response>,
    ) => Response | Promise<Response>,
  ) {
    return (call: ServerDuplexStream<Request, Response>): void => {
      let answering = false;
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
      const reply = (error: unknown, response?: Response) => {
        answering = false;
        if (error) {
          finish = () => call.emit("error", error);
        } else {
          unsent++;
          call.write(response as Response, sent);
        }
        if (finish) finishWith(finish);
        else readOn();
      };
      const fail = (error: TicketdError) => finishWith(() => this.#fail(call, error));
      if (!this.#admit(call, "caller", fail)) return;
      call.on("end", () => finishWith(() => call.end()));
      call.on("data", (request: Request) => {
        if (!over) {
          answering = true;
          const admitted = () => {
            // Each time, so that a token which is rotated out stops working on open streams too.
            this.#calls.admit("caller", call.metadata, request);
            return handle(request, call);
          };
          this.#calls.answer(method, admitted, reply);
        }
        if (answering || over || unsent >= MAX_UNSENT) call.pause();
      });
    };
  }

  /** A stand-in for `server` that puts a library's streaming methods under the same limits. */
  guard(server: Server, right: Right): Server {
    const addService = (service: ServiceDefinition, handlers: UntypedServiceImplementation) => {
      const guarded = Object.entries(handlers).map(([name, handler]) => {
        const method = Object.entries(service).find(
          ([key]) => key.toLowerCase() === name.toLowerCase(),
        );
        if (!method?.[1].responseStream) return [name, handler];
        const guardedHandler = (call: ServerDuplexStream<unknown, never>) => {
          if (!this.#admit(call, right, (error) => this.#fail(call, error))) return;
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
      this.#calls.admit(right, call.metadata);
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
    call.emit("error", this.#calls.statusOf(error));
  }
}
