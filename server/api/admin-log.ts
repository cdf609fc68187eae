// The record of who changed what.
import { messageOf, TicketdError } from "../../client/common/errors.js";
import { Code } from "../../client/common/reasons.js";
import type { Log } from "../core/runtime.js";
import type { Method } from "./method.js";

/** IDs as strings, since readers of JSON round large numbers. It leaves out what was not set. */
function plain(request: unknown): unknown {
  const text = JSON.stringify(request, (_, value: unknown) =>
    typeof value === "bigint" ? String(value) : value,
  );
  return JSON.parse(text);
}

/** The same method, with a log line for each call that changes something, or may have. */
export function withAdminLog(method: Method, log: Log): Method {
  if (method.right !== "admin") return method;
  return {
    ...method,
    async handle(request, call, caller) {
      const sequence = method.sequenceOf?.(request) ?? "";
      const fields = { caller: caller.name, peer: call.peer(), method: method.name, sequence };
      try {
        const response = await method.handle(request, call, caller);
        // Programs create their sequences at every start.
        const { created, changed } = response as { created?: boolean; changed?: boolean };
        if (created ?? changed ?? true)
          log.info({ ...fields, request: plain(request) }, "admin change");
        return response;
      } catch (error) {
        // A change that fails for want of a node may have reached the others.
        if (!(error instanceof TicketdError) || error.code !== Code.INVALID_ARGUMENT) {
          log.warn(
            { ...fields, request: plain(request) },
            `admin change failed: ${messageOf(error)}`,
          );
        }
        throw error;
      }
    },
  };
}
