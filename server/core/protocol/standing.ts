import type { Phase } from "./node-state.js";

/** What a database that answers is to a cluster. Only "active" needs no explanation. */
export type Standing =
  | Phase
  | "standby"
  | "no-fsync"
  | "no-timeline"
  | "old-schema"
  | "new-schema"
  | "empty"
  | "foreign"
  | "fenced"
  | "recovering"
  | "removed"
  | "rival"
  | "disputed"
  | "copied";

/** Whether the node holds an offset, witnesses, and takes part in raising ceilings. */
export function isInService(standing: Standing | "down"): boolean {
  return standing === "active" || standing === "leaving";
}
