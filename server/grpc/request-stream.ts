import {
  type Metadata,
  type ServerInterceptingCallInterface,
  status as Status,
  type StatusObject,
} from "@grpc/grpc-js";
import type { TicketdError } from "../../client/common/errors.js";
import { type Calls, readRequest } from "../api/calls.js";
import type { Call, Method } from "../api/method.js";
import type { Answers } from "./answers.js";
import { callerHeadersOf } from "./grpc-call.js";

/** Room for the longest name and count. */
const MAX_KEPT_BYTES = 70;

export interface StreamContext {
  readonly calls: Calls;
  readonly answers: Answers;
  readonly method: Method;
  /** Counts the stream among the open ones. Throws if it may not be opened. */
  readonly admit: () => void;
}

/**
 * Answers each request of a stream with one response. It reads a request only once the last response
 * has been sent, so a caller that does not read costs one response.
 */
export class RequestStream implements Call {
  readonly bytesAnId = 8;
  cancelled = false;
  authorization: string | undefined;
  cluster: string | undefined;
  readonly #wire: ServerInterceptingCallInterface;
  readonly #context: StreamContext;
  readonly #onEnd: (() => void)[] = [];
  #last: { bytes: number[]; request: unknown } | undefined;
  #answering = false;
  #begun = false;
  /** Set once the stream is to end, which waits for the request in hand. */
  #status: StatusObject | undefined;

  constructor(wire: ServerInterceptingCallInterface, context: StreamContext) {
    this.#wire = wire;
    this.#context = context;
  }

  start(): void {
    this.#wire.start({
      onReceiveMetadata: (metadata) => this.#open(metadata),
      onReceiveMessage: (bytes: Buffer) => this.#answer(bytes),
      onReceiveHalfClose: () =>
        this.#endWith({
          code: Status.OK,
          details: "OK",
          metadata: this.#context.answers.headers(),
        }),
      // grpc-js calls this however the call ends.
      onCancel: () => {
        this.cancelled = true;
        for (const callback of this.#onEnd) callback();
      },
    });
  }

  peer(): string {
    return this.#wire.getPeer();
  }

  onEnd(callback: () => void): void {
    this.#onEnd.push(callback);
  }

  /** Ends it between responses. */
  fail(error: unknown): void {
    const { calls, answers } = this.#context;
    if (!this.#status) this.#endWith(answers.statusOf(calls.failure(error)));
  }

  #open(metadata: Metadata): void {
    ({ authorization: this.authorization, cluster: this.cluster } = callerHeadersOf(metadata));
    try {
      this.#context.admit();
      this.#readOn();
    } catch (error) {
      this.fail(error);
    }
  }

  readonly #readOn = (): void => this.#wire.startRead();

  #answer(bytes: Buffer): void {
    if (this.#status) return;
    const { calls, method } = this.#context;
    const request = this.#read(bytes);
    this.#answering = true;
    // Admits each request anew, so that a token which is rotated out stops on open streams too.
    calls.answer(method, request, this, this.#reply);
  }

  /** It keeps the last request: they are often alike, and the generated decoder allocates for each. */
  #read(bytes: Buffer): unknown {
    const last = this.#last;
    if (last?.bytes.length === bytes.length && last.bytes.every((byte, at) => byte === bytes[at]))
      return last.request;
    const request = readRequest(this.#context.method, bytes);
    // Not the Buffer, which would keep the 8 kB alive that Node cut it from.
    if (bytes.length <= MAX_KEPT_BYTES) this.#last = { bytes: Array.from(bytes), request };
    return request;
  }

  readonly #reply = (error: TicketdError | undefined, response?: unknown): void => {
    const { answers } = this.#context;
    this.#answering = false;
    if (error) {
      this.#status = answers.statusOf(error);
    } else {
      if (!this.#begun) this.#wire.sendMetadata(answers.headers());
      this.#begun = true;
      this.#wire.sendMessage(response, this.#readOn);
    }
    if (this.#status) this.#wire.sendStatus(this.#status);
  };

  #endWith(status: StatusObject): void {
    if (this.#status) return;
    this.#status = status;
    if (!this.#answering) this.#wire.sendStatus(status);
  }
}
