import { type ServerInterceptingCallInterface, status as Status } from "@grpc/grpc-js";
import { readRequest } from "../../api/calls.js";
import { WireCall } from "./wire-call.js";

const OK = { code: Status.OK, details: "OK" };

/** The calls that began in this turn of the event loop. The limit on a connection's calls bounds them. */
const unread: ServerInterceptingCallInterface[] = [];

function readAll(): void {
  for (const wire of unread.splice(0)) wire.startRead();
}

/**
 * Answers one request, once the caller has shown that no second one follows. The calls of one turn take
 * each step together: a busy server is faster that way than when it serves them one by one.
 */
export class UnaryCall extends WireCall {
  #request: unknown;

  protected open(): void {
    if (unread.push(this.wire) === 1) setImmediate(readAll);
  }

  onReceiveMessage(bytes: Buffer): void {
    if (this.#request) {
      this.#refuse("a second");
      return;
    }
    this.#request = readRequest(this.route.method, bytes);
    this.wire.startRead();
  }

  onReceiveHalfClose(): void {
    if (!this.#request) {
      this.#refuse("none");
      return;
    }
    const { calls, answers, method } = this.route;
    calls.answer(method, this.#request, this, (error, response) => {
      if (error) this.wire.sendStatus(answers.statusOf(error));
      else this.#send(response);
    });
  }

  /** Ticks run in order, so all the headers come before all the messages. An ended call sends neither. */
  #send(response: unknown): void {
    const { wire, route } = this;
    process.nextTick(() => {
      wire.sendMetadata(route.answers.headers());
      process.nextTick(() => wire.sendMessage(response, () => wire.sendStatus(OK)));
    });
  }

  /** gRPC fixes this code for a wrong number of requests. */
  #refuse(got: string): void {
    const details = `${this.route.method.path} takes exactly one request, and got ${got}`;
    this.wire.sendStatus({ code: Status.UNIMPLEMENTED, details });
  }
}
