import type { StatusObject } from "@grpc/grpc-js";
import { TicketdError } from "../common/errors.js";
import { MAX_COUNT_TRAILER, type Reason, REASON_TRAILER } from "../common/reasons.js";

/** A status without a reason did not come from ticketd, but from the transport or a proxy. */
export function errorOf(status: StatusObject): TicketdError {
  const [reason] = status.metadata.get(REASON_TRAILER);
  const [maxCount] = status.metadata.get(MAX_COUNT_TRAILER);
  const message = status.details
    .replace(/^No connection established\. Last error: (Error: )?|\.? Resolution note:.*$/gs, "")
    .trim();
  return new TicketdError(reason ? (String(reason) as Reason) : "NO_SERVER", message, {
    code: status.code,
    cause: status,
    maxCount: Number(maxCount) || undefined,
  });
}
