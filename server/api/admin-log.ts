// The record of who changed what.
import { messageOf, TicketdError } from "../../client/common/errors.js";
import { Code } from "../../client/common/reasons.js";
import type { Log } from "../core/runtime.js";
import { type Method, rightFor } from "./method.js";

/** IDs as strings, since readers of JSON round large numbers. It leaves out what was not set, a secret, and the keys of an import. */
function plain(request: unknown): unknown {
  const text = JSON.stringify(request, (key, value: unknown) => {
    if (key === "secret") return value && "(given)";
    if (key === "entries" && Array.isArray(value)) return value.length;
    return typeof value === "bigint" ? String(value) : value;
  });
  return JSON.parse(text);
}

/** The same method, with a log line for each call that changes something, may have, or reads a secret. */
export function withAdminLog(method: Method, log: Log): Method {
  if (method.right !== "admin" && !method.needsAdmin) return method;
  return {
    ...method,
    async handle(request, asker) {
      const { dryRun } = request as { dryRun?: boolean };
      if (dryRun || rightFor(method, request) !== "admin") return method.handle(request, asker);
      const event = method.right === "admin" ? "admin change" : "admin read";
      const sequence = method.sequenceOf?.(request) ?? "";
      const { from, call } = asker;
      const fields = { caller: from.name, peer: call.peer(), method: method.name, sequence };
      try {
        const response = await method.handle(request, asker);
        // Programs create their sequences at every start.
        const { created, changed } = response as { created?: boolean; changed?: boolean };
        if (created ?? changed ?? true) log.info({ ...fields, request: plain(request) }, event);
        return response;
      } catch (error) {
        // A change that fails for want of a node may have reached the others.
        if (!(error instanceof TicketdError) || error.code !== Code.INVALID_ARGUMENT) {
          log.warn({ ...fields, request: plain(request) }, `${event} failed: ${messageOf(error)}`);
        }
        throw error;
      }
    },
  };
}
