import type { EventEmitter } from "node:events";
import type { ServerUnaryCall } from "@grpc/grpc-js";
import { performance } from "../../../client/common/real-time.js";
import { CLUSTER_HEADER, WORKING_HEADER } from "../../../client/common/reasons.js";
import { type Call, FORWARDING_HEADERS } from "../../api/method.js";

const WORKING_MS = { min: 10, max: 60_000 };

/** What grpc-js gives a handler, be it unary or not. */
type Stream = EventEmitter &
  Pick<
    ServerUnaryCall<unknown, unknown>,
    "cancelled" | "metadata" | "getDeadline" | "getPeer" | "sendMetadata"
  >;

/** A call of grpc-js, as the API sees it. */
export class GrpcCall implements Call {
  readonly bytesAnId = 8;
  readonly stream: Stream;
  readonly authorization: string | undefined;
  readonly cluster: string | undefined;
  readonly working: Call["working"];
  /** Whether the response's headers have been sent. */
  begun = false;

  constructor(stream: Stream, sayWorking?: () => void) {
    this.stream = stream;
    this.authorization = this.header("authorization");
    this.cluster = this.header(CLUSTER_HEADER);
    const askedMs = Number(this.header(WORKING_HEADER));
    const everyMs = Math.min(Math.max(askedMs, WORKING_MS.min), WORKING_MS.max);
    this.working = sayWorking && askedMs > 0 ? { everyMs, say: sayWorking } : undefined;
  }

  get deadlineMs(): number | undefined {
    const leftMs = Number(this.stream.getDeadline()) - Date.now();
    return leftMs < Infinity ? performance.now() + leftMs : undefined;
  }

  get forwarded(): boolean {
    return FORWARDING_HEADERS.some((name) => this.header(name) !== undefined);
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
