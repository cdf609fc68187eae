import type { GetStatusResponse } from "../../proto/index.js";
import type { Caller } from "./caller.js";
import { warningsOf } from "./status.js";

const WITHHELD = "the cause is shown only to a caller that may use every sequence";

/**
 * What a caller may see of a status that has only its own sequences. What is said of a node quotes
 * Postgres, which may name any sequence, so a named caller hears only of the node's state.
 */
export function statusFor(caller: Caller, status: GetStatusResponse): GetStatusResponse {
  if (!caller.scope) return status;
  const items = (status.problems?.items ?? [])
    .filter(({ sequence, blocking }) => sequence ?? blocking)
    .map((item) => (item.sequence ? item : { ...item, text: `${item.code}: ${WITHHELD}` }));
  const blockerOf = (name: string) => items.find((item) => item.blocking && item.sequence === name);
  return {
    ...status,
    nodes: status.nodes.map((node) => ({ ...node, problem: node.problem && WITHHELD })),
    sequences: status.sequences.map((one) => ({
      ...one,
      problem: one.problem && blockerOf(one.name)?.text,
    })),
    warnings: warningsOf(items),
    problems: { items },
  };
}
