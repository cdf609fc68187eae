import {
  Metadata,
  type sendUnaryData,
  type ServerUnaryCall,
  type StatusObject,
} from "@grpc/grpc-js";
import type { TicketdError } from "../../../client/common/errors.js";
import {
  CLUSTER_HEADER,
  MAX_COUNT_TRAILER,
  REASON_TRAILER,
  RETRY_AFTER_TRAILER,
} from "../../../client/common/reasons.js";
import type { Calls } from "../../api/calls.js";
import type { Method } from "../../api/method.js";
import { GrpcCall } from "./grpc-call.js";

type UnaryCall = ServerUnaryCall<unknown, unknown>;

/**
 * Puts the API's answers into gRPC's terms. Unless the caller asks, headers go out only with a response,
 * and an error is trailers alone: once headers have arrived, a stub's own retry policy no longer applies.
 */
export class Answers {
  readonly calls: Calls;
  #headers = new Metadata();
  #clusterId: string | undefined;

  constructor(calls: Calls) {
    this.calls = calls;
  }

  /** One object for all answers, which must not be changed. */
  headers(): Metadata {
    const clusterId = this.calls.clusterId();
    if (clusterId !== this.#clusterId) {
      this.#clusterId = clusterId;
      this.#headers = new Metadata();
      if (clusterId) this.#headers.set(CLUSTER_HEADER, clusterId);
    }
    return this.#headers;
  }

  begin(call: GrpcCall): void {
    if (!call.begun) call.stream.sendMetadata(this.headers());
    call.begun = true;
  }

  unary(method: Method) {
    return (stream: UnaryCall, send: sendUnaryData<unknown>): void => {
      const call: GrpcCall = new GrpcCall(stream, () => this.begin(call));
      this.calls.answer(method, stream.request, call, (error, response) => {
        if (!error) this.begin(call);
        send(error ? this.statusOf(error) : null, response);
      });
    };
  }

  /** Makes a library's unary handler keep to the cluster. It answers also while draining. */
  borrowed(handler: (call: UnaryCall, send: sendUnaryData<unknown>) => void) {
    return (call: UnaryCall, send: sendUnaryData<unknown>): void => {
      const refusal = this.calls.wrongCluster(new GrpcCall(call));
      if (refusal) {
        send(this.statusOf(this.calls.failure(refusal)));
        return;
      }
      handler(call, (error, response) => {
        if (!error) call.sendMetadata(this.headers());
        send(error && Object.assign(error, { metadata: this.headers() }), response);
      });
    };
  }

  /** It has a `message` too, which tracing records. */
  statusOf(error: TicketdError): StatusObject & { message: string } {
    const metadata = this.headers().clone();
    metadata.set(REASON_TRAILER, error.reason);
    if (error.maxCount !== undefined) metadata.set(MAX_COUNT_TRAILER, String(error.maxCount));
    if (error.retryAfterMs !== undefined) {
      metadata.set(RETRY_AFTER_TRAILER, String(error.retryAfterMs));
      // What a stub's own retry policy waits for, by gRFC A6.
      metadata.set("grpc-retry-pushback-ms", String(error.retryAfterMs));
    }
    // It travels in a header, which peers limit to 8 kB, and must be whole characters to be encoded.
    const details = Buffer.from(error.message).toString("utf8", 0, 2000);
    // eslint-disable-next-line @typescript-eslint/no-unsafe-enum-assignment -- the same numbers
    return { code: error.code, details, message: details, metadata };
  }
}
