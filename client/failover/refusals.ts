import type { TicketdError } from "../common/errors.js";
import { Code } from "../common/reasons.js";

const CALLERS_OWN = new Set<number>([
  Code.INVALID_ARGUMENT,
  Code.NOT_FOUND,
  Code.ALREADY_EXISTS,
  Code.PERMISSION_DENIED,
  Code.FAILED_PRECONDITION,
  Code.OUT_OF_RANGE,
  Code.UNAUTHENTICATED,
]);

/** Whether another server would answer the same. */
export function isCallersOwn(error: TicketdError): boolean {
  return CALLERS_OWN.has(error.code);
}
