import {
  Metadata,
  type sendUnaryData,
  type ServerUnaryCall,
  type StatusObject,
} from "@grpc/grpc-js";
import type { TicketdError } from "../../client/common/errors.js";
import { MAX_COUNT_TRAILER, REASON_TRAILER } from "../../client/common/reasons.js";
import type { Calls } from "../api/calls.js";
import type { Method } from "../api/method.js";
import { GrpcCall } from "./grpc-call.js";

/** Puts the API's answers into gRPC's terms. */
export class Answers {
  readonly #calls: Calls;

  constructor(calls: Calls) {
    this.#calls = calls;
  }

  unary(method: Method) {
    return (call: ServerUnaryCall<unknown, unknown>, send: sendUnaryData<unknown>): void => {
      this.#calls.answer(method, call.request, new GrpcCall(call), (error, response) => {
        if (error) send(this.statusOf(error));
        else send(null, response);
      });
    };
  }

  statusOf(error: TicketdError): StatusObject {
    const metadata = new Metadata();
    metadata.set(REASON_TRAILER, error.reason);
    if (error.maxCount !== undefined) metadata.set(MAX_COUNT_TRAILER, String(error.maxCount));
    // It travels in a header, which peers limit to 8 kB, and must be whole characters to be encoded.
    const details = Buffer.from(error.message).toString("utf8", 0, 2000);
    // eslint-disable-next-line @typescript-eslint/no-unsafe-enum-assignment -- the same numbers
    return { code: error.code, details, metadata };
  }
}
