import {
  type Client,
  InterceptingCall,
  type InterceptingListener,
  type Interceptor,
  type Metadata,
  type NextCall,
  status as Status,
} from "@grpc/grpc-js";

const END = Symbol("end");

const asIs = (bytes: Buffer) => bytes;

/**
 * A streaming call, driven where grpc-js's interceptors work. The Node stream that grpc-js puts on top
 * is left unused: its buffers would only slow a lone caller.
 */
export class MessageStream {
  #call!: ReturnType<NextCall>;
  #sending = false;
  readonly #unsent: (Buffer | typeof END)[] = [];
  readonly #sendContext = { callback: () => this.#sent() };

  constructor(
    client: Client,
    { path, responseDeserialize }: { path: string; responseDeserialize: (b: Buffer) => unknown },
    metadata: Metadata,
    listener: InterceptingListener,
  ) {
    const takeOver: Interceptor = (options, nextCall) =>
      new InterceptingCall((this.#call = nextCall(options)), { start: () => undefined });
    client.makeBidiStreamRequest(path, asIs, responseDeserialize, { interceptors: [takeOver] });
    this.#call.start(metadata, {
      ...listener,
      onReceiveMessage: (message) => {
        this.#call.startRead();
        listener.onReceiveMessage(message);
      },
    });
    this.#call.startRead();
  }

  write(bytes: Buffer): void {
    this.#send(bytes);
  }

  /** Says that no message follows those written. */
  end(): void {
    this.#send(END);
  }

  cancel(): void {
    this.#call.cancelWithStatus(Status.CANCELLED, "Cancelled on client");
  }

  /** One at a time: until it has connected, grpc-js holds one message, and a second would replace it. */
  #send(next: Buffer | typeof END): void {
    if (this.#sending) {
      this.#unsent.push(next);
    } else if (next === END) {
      this.#call.halfClose();
    } else {
      this.#sending = true;
      this.#call.sendMessageWithContext(this.#sendContext, next);
    }
  }

  #sent(): void {
    this.#sending = false;
    const next = this.#unsent.shift();
    if (next) this.#send(next);
  }
}
