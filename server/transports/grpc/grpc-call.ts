import type { EventEmitter } from "node:events";
import { Metadata, type ServerUnaryCall, type StatusObject } from "@grpc/grpc-js";
import type { TicketdError } from "../../../client/common/errors.js";
import { performance } from "../../../client/common/real-time.js";
import { CLUSTER_HEADER, WORKING_HEADER } from "../../../client/common/reasons.js";
import { type Calls, trailersOf } from "../../api/calls.js";
import { type Call, FORWARDING_HEADERS } from "../../api/method.js";

const WORKING_MS = { min: 10, max: 60_000 };

/** What grpc-js gives a handler, be it unary or not. */
type Stream = EventEmitter &
  Pick<
    ServerUnaryCall<unknown, unknown>,
    "cancelled" | "metadata" | "getDeadline" | "getPeer" | "sendMetadata"
  >;

/** The headers of an answer, made once for each cluster. They must not be changed. */
const headersByCluster = new Map<string | undefined, Metadata>();

/**
 * A call of grpc-js, as the API sees it. Unless the caller asks, headers go out only with a response,
 * and an error is trailers alone: once headers have arrived, a stub's own retry policy no longer applies.
 */
export class GrpcCall implements Call {
  readonly bytesAnId = 8;
  readonly stream: Stream;
  readonly authorization: string | undefined;
  readonly cluster: string | undefined;
  readonly working: Call["working"];
  readonly #calls: Calls;
  #begun = false;

  constructor(calls: Calls, stream: Stream, sayWorking?: () => void) {
    this.#calls = calls;
    this.stream = stream;
    this.authorization = this.#header("authorization");
    this.cluster = this.#header(CLUSTER_HEADER);
    const askedMs = Number(this.#header(WORKING_HEADER));
    const everyMs = Math.min(Math.max(askedMs, WORKING_MS.min), WORKING_MS.max);
    this.working = sayWorking && askedMs > 0 ? { everyMs, say: sayWorking } : undefined;
  }

  get deadlineMs(): number | undefined {
    const leftMs = Number(this.stream.getDeadline()) - Date.now();
    return leftMs < Infinity ? performance.now() + leftMs : undefined;
  }

  get forwarded(): boolean {
    return FORWARDING_HEADERS.some((name) => this.#header(name) !== undefined);
  }

  get cancelled(): boolean {
    return this.stream.cancelled;
  }

  #header(name: string): string | undefined {
    return this.stream.metadata.get(name)[0] as string | undefined;
  }

  peer(): string {
    return this.stream.getPeer();
  }

  onEnd(callback: () => void): void {
    // grpc-js emits this however the call ends, once the response has been sent.
    this.stream.once("cancelled", callback);
  }

  headers(): Metadata {
    const clusterId = this.#calls.clusterId();
    let headers = headersByCluster.get(clusterId);
    if (!headers) {
      headersByCluster.set(clusterId, (headers = new Metadata()));
      if (clusterId) headers.set(CLUSTER_HEADER, clusterId);
    }
    return headers;
  }

  /** Sends the headers, unless they have been sent. */
  begin(): void {
    if (!this.#begun) this.stream.sendMetadata(this.headers());
    this.#begun = true;
  }

  /** It has a `message` too, which tracing records. */
  statusOf(error: TicketdError): StatusObject & { message: string } {
    const metadata = this.headers().clone();
    for (const [name, value] of trailersOf(error)) metadata.set(name, value);
    // What a stub's own retry policy waits for, by gRFC A6.
    if (error.retryAfterMs !== undefined)
      metadata.set("grpc-retry-pushback-ms", String(error.retryAfterMs));
    // It travels in a header, which peers limit to 8 kB, and must be whole characters to be encoded.
    const details = Buffer.from(error.message).toString("utf8", 0, 2000);
    // eslint-disable-next-line @typescript-eslint/no-unsafe-enum-assignment -- the same numbers
    return { code: error.code, details, message: details, metadata };
  }
}
