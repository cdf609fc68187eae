// What an error from one server says about the others.
import type { TicketdError } from "../common/errors.js";
import { Code, type Reason } from "../common/reasons.js";

/** Statuses that put the fault with the request. They decide for a reason that is not named here. */
const CALLERS_CODES = new Set<number>([
  Code.INVALID_ARGUMENT,
  Code.NOT_FOUND,
  Code.ALREADY_EXISTS,
  Code.PERMISSION_DENIED,
  Code.FAILED_PRECONDITION,
  Code.OUT_OF_RANGE,
  Code.UNAUTHENTICATED,
]);

/** One server may lack a node's URL, or have run out while another still holds IDs. */
const FIRM_REASONS = new Set<Reason>(["NODE_REQUIRED", "SEQUENCE_EXHAUSTED"]);

/** Whether the server will keep to this refusal, which is no sign of overload. Another may serve. */
export function isFirm(error: TicketdError): boolean {
  return FIRM_REASONS.has(error.reason);
}

/**
 * Whether no other server is to be asked: it would answer the same, or would add its quota to this
 * one's. A status without a reason came from no server.
 */
export function isCallersOwn(error: TicketdError): boolean {
  if (error.reason === "QUOTA_EXCEEDED") return true;
  return CALLERS_CODES.has(error.code) && !isFirm(error) && error.reason !== "NO_SERVER";
}

/** A server that lacks a method gives no reason either, but it was reached. */
export function isUnreachable(error: TicketdError): boolean {
  return error.reason === "NO_SERVER" && error.code !== Code.UNIMPLEMENTED;
}

/** Whether the server is going or has gone, as against a proxy that turns the caller away. */
export function isGone(error: TicketdError): boolean {
  if (isUnreachable(error)) return !CALLERS_CODES.has(error.code);
  return error.reason === "DRAINING" || error.reason === "STREAM_EXPIRED";
}

/** How much an error tells the caller. Of several, the highest gives the call its reason. */
export function weightOf(error: TicketdError): number {
  if (isFirm(error)) return 5;
  // An older server also says this of a sequence that only newer ones can serve.
  if (error.reason === "NO_NODE") return 3;
  if (error.reason === "WRONG_CLUSTER") return 1;
  if (error.reason !== "NO_SERVER") return 4;
  return error.code === Code.UNIMPLEMENTED || CALLERS_CODES.has(error.code) ? 2 : 0;
}
