// An instance is one run of a node's database. The next may be a rewind, or a copy that runs beside it.
import type { NodeState } from "./node-state.js";

/** Every running server's receipt reaches a node within this time of its first answer. */
export const CONFIRM_AFTER_MS = 5000;

export function isConfirmed({ enrollment }: NodeState): boolean {
  return enrollment?.confirmed === true;
}
