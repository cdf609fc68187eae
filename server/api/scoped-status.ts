import type { GetStatusResponse } from "../../proto/index.js";
import type { Caller } from "./caller.js";
import { warningsOf } from "./status.js";

const WITHHELD = "a named caller is not told the cause, which `ticketd check` gives";

/**
 * What a caller may see of a status that has only its own sequences. What is said of a node quotes
 * Postgres, which may name any sequence, so a named caller hears only of the node's state.
 */
export function statusFor(caller: Caller, status: GetStatusResponse): GetStatusResponse {
  if (!caller.scope) return status;
  const items = (status.problems?.items ?? []).map((item) => {
    const about = item.offset ? `the node at offset ${item.offset}` : "the cluster";
    return item.sequence
      ? item
      : { ...item, text: `${about} has the problem "${item.code}"; ${WITHHELD}` };
  });
  const blockerOf = (name: string) => items.find((item) => item.blocking && item.sequence === name);
  return {
    ...status,
    nodes: status.nodes.map((node) => ({ ...node, problem: node.problem && WITHHELD })),
    sequences: status.sequences.map((one) => ({
      ...one,
      problem: one.problem && blockerOf(one.name)?.text,
    })),
    warnings: warningsOf(items.filter(({ sequence }) => sequence)),
    problems: { items },
  };
}
