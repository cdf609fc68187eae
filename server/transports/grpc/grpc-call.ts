import type { EventEmitter } from "node:events";
import type { ServerUnaryCall } from "@grpc/grpc-js";
import { CLUSTER_HEADER } from "../../../client/common/reasons.js";
import type { Call } from "../../api/method.js";

/** What grpc-js gives a handler, be it unary or not. */
type Stream = EventEmitter &
  Pick<ServerUnaryCall<unknown, unknown>, "cancelled" | "metadata" | "getPeer" | "sendMetadata">;

/** A call of grpc-js, as the API sees it. */
export class GrpcCall implements Call {
  readonly bytesAnId = 8;
  readonly stream: Stream;
  readonly authorization: string | undefined;
  readonly cluster: string | undefined;
  /** Whether the response's headers have been sent. */
  begun = false;

  constructor(stream: Stream) {
    this.stream = stream;
    this.authorization = this.header("authorization");
    this.cluster = this.header(CLUSTER_HEADER);
  }

  get cancelled(): boolean {
    return this.stream.cancelled;
  }

  header(name: string): string | undefined {
    return this.stream.metadata.get(name)[0] as string | undefined;
  }

  peer(): string {
    return this.stream.getPeer();
  }

  onEnd(callback: () => void): void {
    // grpc-js emits this however the call ends, once the response has been sent.
    this.stream.once("cancelled", callback);
  }
}
