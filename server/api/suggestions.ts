import { TicketdError } from "../../client/common/errors.js";
import { nearest } from "../../client/common/suggest.js";
import { type Caller, mayUse } from "./caller.js";
import type { Method } from "./method.js";

/** A caller may send unknown names without end, so each costs no more than this many comparisons. */
const MAX_COMPARED = 1000;

/**
 * The same method, but a misspelt name is not met with the advice to create it. `loaded` has the
 * sequences that this server has been asked for: a suggestion is not worth a trip to the nodes.
 */
export function withSuggestions(method: Method, loaded: ReadonlyMap<string, unknown>): Method {
  const { sequenceOf } = method;
  if (!sequenceOf) return method;
  return {
    ...method,
    handle(request, call, caller) {
      const result = method.handle(request, call, caller);
      // Only the nodes can say that a name is unknown, so a result that is there at once is sound.
      if (!(result instanceof Promise)) return result;
      return result.catch((cause: unknown) => {
        if (!(cause instanceof TicketdError) || cause.reason !== "UNKNOWN_SEQUENCE") throw cause;
        const name = sequenceOf(request);
        const meant = nearest(name, namesFor(caller, loaded));
        if (meant === undefined || meant === name) throw cause;
        const message = `there is no sequence "${name}": did you mean ${meant}?`;
        throw new TicketdError(cause.reason, message, { cause });
      });
    },
  };
}

function* namesFor(caller: Caller, loaded: ReadonlyMap<string, unknown>): Generator<string> {
  let left = MAX_COMPARED;
  for (const name of loaded.keys()) {
    if (left-- === 0) return;
    if (mayUse(caller, name)) yield name;
  }
}
