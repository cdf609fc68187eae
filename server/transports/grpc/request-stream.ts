import {
  type ServerInterceptingCallInterface,
  status as Status,
  type StatusObject,
} from "@grpc/grpc-js";
import type { TicketdError } from "../../../client/common/errors.js";
import { readRequest } from "../../api/calls.js";
import type { Streams } from "./streams.js";
import { type Route, WireCall } from "./wire-call.js";

/** Room for the longest name and count. */
const MAX_KEPT_BYTES = 70;

/**
 * Answers each request of a stream with one response. It reads a request only once the last response
 * has been sent, so a caller that does not read costs one response.
 */
export class RequestStream extends WireCall {
  readonly #streams: Streams;
  #last: { bytes: number[]; request: unknown } | undefined;
  #answering = false;
  #begun = false;
  /** Set once the stream is to end, which waits for the request in hand. */
  #status: StatusObject | undefined;

  constructor(wire: ServerInterceptingCallInterface, route: Route, streams: Streams) {
    super(wire, route);
    this.#streams = streams;
  }

  protected open(): void {
    try {
      this.#streams.admit(this, this.route.method.right, this.#fail);
      this.#readOn();
    } catch (error) {
      this.#fail(error);
    }
  }

  onReceiveMessage(bytes: Buffer): void {
    if (this.#status) return;
    const { calls, method } = this.route;
    const request = this.#read(bytes);
    this.#answering = true;
    // Admits each request anew, so that a token which is rotated out stops on open streams too.
    calls.answer(method, request, this, this.#reply);
  }

  onReceiveHalfClose(): void {
    this.#endWith({ code: Status.OK, details: "OK", metadata: this.route.answers.headers() });
  }

  readonly #readOn = (): void => this.wire.startRead();

  /** Ends it between responses. */
  readonly #fail = (error: unknown): void => {
    const { calls, answers } = this.route;
    if (!this.#status) this.#endWith(answers.statusOf(calls.failure(error)));
  };

  /** It keeps the last request: they are often alike, and the generated decoder allocates for each. */
  #read(bytes: Buffer): unknown {
    const last = this.#last;
    if (last?.bytes.length === bytes.length && last.bytes.every((byte, at) => byte === bytes[at]))
      return last.request;
    const request = readRequest(this.route.method, bytes);
    // Not the Buffer, which would keep the 8 kB alive that Node cut it from.
    if (bytes.length <= MAX_KEPT_BYTES) this.#last = { bytes: Array.from(bytes), request };
    return request;
  }

  readonly #reply = (error: TicketdError | undefined, response?: unknown): void => {
    const { answers } = this.route;
    this.#answering = false;
    if (error) {
      this.#status = answers.statusOf(error);
    } else {
      if (!this.#begun) this.wire.sendMetadata(answers.headers());
      this.#begun = true;
      this.wire.sendMessage(response, this.#readOn);
    }
    if (this.#status) this.wire.sendStatus(this.#status);
  };

  #endWith(status: StatusObject): void {
    if (this.#status) return;
    this.#status = status;
    if (!this.#answering) this.wire.sendStatus(status);
  }
}
