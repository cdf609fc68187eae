import type { Metadata, ServerInterceptingCallInterface } from "@grpc/grpc-js";
import type { Calls } from "../../api/calls.js";
import type { Call, Method } from "../../api/method.js";
import type { Answers } from "./answers.js";
import { callerHeadersOf } from "./grpc-call.js";

/** What all the calls of one method are answered with. */
export interface Route {
  readonly calls: Calls;
  readonly answers: Answers;
  readonly method: Method;
}

/** A call as the API sees it, which hears of its messages straight from grpc-js's wire. */
export abstract class WireCall implements Call {
  readonly bytesAnId = 8;
  cancelled = false;
  authorization: string | undefined;
  cluster: string | undefined;
  protected readonly wire: ServerInterceptingCallInterface;
  protected readonly route: Route;
  readonly #onEnd: (() => void)[] = [];

  constructor(wire: ServerInterceptingCallInterface, route: Route) {
    this.wire = wire;
    this.route = route;
  }

  peer(): string {
    return this.wire.getPeer();
  }

  onEnd(callback: () => void): void {
    this.#onEnd.push(callback);
  }

  onReceiveMetadata(metadata: Metadata): void {
    ({ authorization: this.authorization, cluster: this.cluster } = callerHeadersOf(metadata));
    this.open();
  }

  /** Called once the headers are known. No message arrives until it asks the wire for one. */
  protected abstract open(): void;

  abstract onReceiveMessage(bytes: Buffer): void;

  /** The caller will send nothing more. */
  abstract onReceiveHalfClose(): void;

  /** grpc-js calls this however the call ends, once the response has been sent. */
  onCancel(): void {
    this.cancelled = true;
    for (const callback of this.#onEnd) callback();
  }
}
