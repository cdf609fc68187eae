import { isSameLineage, isSameMembership, type Membership } from "./membership.js";
import type { NodeState, Phase } from "./node-state.js";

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

/** Whether a node's marks can vouch for a peer's under this membership, though it may be fenced. */
export function canVouch({ enrollment }: NodeState, membership: Membership): boolean {
  if (!enrollment || enrollment.phase === "joining") return false;
  const held = enrollment.membership;
  const isBehind = held.version < membership.version && isSameLineage(held, membership);
  return isBehind || isSameMembership(held, membership);
}
