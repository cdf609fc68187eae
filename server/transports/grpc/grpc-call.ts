import type { EventEmitter } from "node:events";
import type { Metadata, ServerUnaryCall } from "@grpc/grpc-js";
import { CLUSTER_HEADER } from "../../../client/common/reasons.js";
import type { Call } from "../../api/method.js";

/** A unary call or a stream. */
export type AnyCall = EventEmitter &
  Pick<ServerUnaryCall<unknown, unknown>, "cancelled" | "metadata" | "getPeer" | "sendMetadata">;

export function callerHeadersOf(metadata: Metadata): Pick<Call, "authorization" | "cluster"> {
  const first = (key: string) => metadata.get(key)[0] as string | undefined;
  return { authorization: first("authorization"), cluster: first(CLUSTER_HEADER) };
}

/** A call to a library's handler, such as health or reflection, as the API sees it. */
export class GrpcCall implements Call {
  readonly bytesAnId = 8;
  readonly authorization: string | undefined;
  readonly cluster: string | undefined;
  readonly #call: AnyCall;

  constructor(call: AnyCall) {
    this.#call = call;
    ({ authorization: this.authorization, cluster: this.cluster } = callerHeadersOf(call.metadata));
  }

  get cancelled(): boolean {
    return this.#call.cancelled;
  }

  peer(): string {
    return this.#call.getPeer();
  }

  onEnd(callback: () => void): void {
    // grpc-js emits this however the call ends, once the response has been sent.
    this.#call.once("cancelled", callback);
  }
}
