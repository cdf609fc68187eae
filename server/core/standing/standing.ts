// The one question of this folder, asked of what the databases say. Servers add what they remember.
import { memberAt, type Membership, memberWithId, recoveryOf } from "../protocol/membership.js";
import { type NodeState, SCHEMA_VERSION } from "../protocol/node.js";
import type { Standing } from "../protocol/standing.js";
import { doubtOf } from "./copies.js";
import { vouchedMembership } from "./memberships.js";

/**
 * May this database be used, and if not, why? `others` are the databases that answer beside it.
 * `cluster` is the newest membership known; without one, the node is judged by its own.
 */
export function standingOf(
  state: NodeState,
  cluster?: Membership,
  others: readonly NodeState[] = [],
): Standing {
  const { enrollment } = state;
  if (state.standby) return "standby";
  if (!state.fsync && !enrollment?.trusted) return "no-fsync";
  if (state.lastBreakingVersion > SCHEMA_VERSION) return "new-schema";
  if (!enrollment) return "empty";
  const membership = cluster ?? enrollment.membership;
  const beside = cluster ? [cluster] : others.flatMap((other) => vouchedMembership(other) ?? []);
  if (beside.some(({ clusterId }) => clusterId !== enrollment.membership.clusterId))
    return "foreign";
  if (state.schemaVersion < SCHEMA_VERSION) return "old-schema";
  if (enrollment.timelineHidden) return "no-timeline";
  const doubt = doubtOf(state, others);
  if (doubt === "rival") return doubt;
  if (enrollment.phase === "joining") return enrollment.fenced ? "fenced" : "joining";
  if (!memberWithId(membership, enrollment.nodeId)) {
    return awaitsRecovery(enrollment.nodeId, membership, others) ? "recovering" : "removed";
  }
  return enrollment.fenced ? "fenced" : (doubt ?? enrollment.phase);
}

/** Whether this database is to take an offset again, which no other has been seen to hold. */
function awaitsRecovery(
  nodeId: string,
  membership: Membership,
  others: readonly NodeState[],
): boolean {
  const recovery = recoveryOf(membership, nodeId);
  const heir = recovery && memberAt(membership, recovery.offset);
  return heir
    ? !others.some((other) => other.enrollment?.nodeId === heir.nodeId)
    : Boolean(recovery);
}
