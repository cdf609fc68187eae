import type { GetStatusResponse } from "../../proto/index.js";
import type { Caller } from "./caller.js";

const WITHHELD = "the cause is shown only to a caller that may use every sequence";

/**
 * What a caller may see of a status that has only its own sequences. What is said of a node quotes Postgres, which may
 * name any sequence, so a named caller hears only of the node's state.
 */
export function statusFor(caller: Caller, status: GetStatusResponse): GetStatusResponse {
  if (!caller.scope) return status;
  const items = status.problems?.items.filter(({ sequence }) => sequence) ?? [];
  return {
    ...status,
    nodes: status.nodes.map((node) => ({ ...node, problem: node.problem && WITHHELD })),
    warnings: items.map(({ text }) => text),
    problems: { items },
  };
}
