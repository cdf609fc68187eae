import type { GetStatusResponse } from "../../proto/index.js";
import { type Caller, mayUse } from "./caller.js";

const WITHHELD = "the cause is shown only to a caller that may use every sequence";

/**
 * What a caller may see of a status that has only its own sequences. What is said of a node quotes Postgres, which may
 * name any sequence, so a named caller hears only of the node's state.
 */
export function statusFor(caller: Caller, status: GetStatusResponse): GetStatusResponse {
  if (!caller.scope) return status;
  const isOwn = (warning: string) => {
    const named = [...warning.matchAll(/sequence "([^"]*)"/g)].map(([, name = ""]) => name);
    return named.length > 0 && named.every((name) => mayUse(caller, name));
  };
  return {
    ...status,
    nodes: status.nodes.map((node) => ({ ...node, problem: node.problem && WITHHELD })),
    warnings: status.warnings.filter(isOwn),
  };
}
