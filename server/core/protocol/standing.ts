import { hasTwin } from "./instance.js";
import {
  isSameLineage,
  isSameMembership,
  lineageOf,
  memberAt,
  type Membership,
  memberWithId,
  newestOf,
  recoveryOf,
} from "./membership.js";
import { type NodeState, type Phase, SCHEMA_VERSION } from "./node.js";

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

/**
 * `cluster` is the newest membership known; without one, the node is judged by its own and by
 * `others`, which are the databases that answer beside it.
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
  if (others.some((other) => areRivals(state, other))) return "rival";
  if (enrollment.phase === "joining") return enrollment.fenced ? "fenced" : "joining";
  if (!memberWithId(membership, enrollment.nodeId)) {
    return awaitsRecovery(enrollment.nodeId, membership, others) ? "recovering" : "removed";
  }
  if (enrollment.fenced) return "fenced";
  if (hasLiveCopy(state, others) || hasTwin(state, others)) return "copied";
  return enrollment.lacksReceipt ? "disputed" : enrollment.phase;
}

/** Its own membership, if it is an active node by its own word. */
export function activeUnder(state: NodeState): Membership | undefined {
  const [membership, { enrollment }] = [vouchedMembership(state), state];
  const active = membership && enrollment?.phase === "active" && !state.standby;
  return active && memberWithId(membership, enrollment.nodeId) ? membership : undefined;
}

/** Active nodes of two lineages of one cluster, each of which would give out the other's IDs. */
export function areRivals(a: NodeState, b: NodeState): boolean {
  if (a.enrollment?.membership.lineage === b.enrollment?.membership.lineage) return false;
  const [ours, theirs] = [activeUnder(a), activeUnder(b)];
  return ours !== undefined && ours.clusterId === theirs?.clusterId;
}

/** Whether it is in doubt that this database and the others, or the caller, belong together. */
export function mayBeOfAnotherCopy(state: NodeState, others: readonly NodeState[]): boolean {
  const { fenced, lacksReceipt = false } = state.enrollment ?? {};
  return (
    (lacksReceipt && !fenced) ||
    hasTwin(state, others) ||
    hasLiveCopy(state, others) ||
    others.some((other) => areRivals(state, other))
  );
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

/** Two running databases could each reserve as this node, and nothing tells which is the original. */
export function hasLiveCopy(
  { enrollment, instance }: NodeState,
  others: readonly NodeState[],
): boolean {
  return others.some(
    (other) =>
      other.enrollment?.nodeId === enrollment?.nodeId &&
      other.enrollment?.fenced === false &&
      other.instance !== instance,
  );
}

/** Whether a node's marks can vouch for a peer's under this membership, though it may be fenced. */
export function canVouch({ enrollment }: NodeState, membership: Membership): boolean {
  if (!enrollment || enrollment.phase === "joining") return false;
  const held = enrollment.membership;
  const isBehind = held.version < membership.version && isSameLineage(held, membership);
  return isBehind || isSameMembership(held, membership);
}

/** Whether the node holds an offset, witnesses, and takes part in raising ceilings. */
export function isInService(standing: Standing | "down"): boolean {
  return standing === "active" || standing === "leaving";
}

/**
 * The one rule on whose membership counts: an unfenced node's does. Only `resume` and `recover` look
 * further, through `membershipToRecover`.
 */
export function vouchedMembership({ enrollment }: NodeState): Membership | undefined {
  return enrollment?.fenced === false ? enrollment.membership : undefined;
}

/** The newest that is vouched for. If no unfenced member answers, fenced databases' count too. */
export function membershipToRecover(states: readonly NodeState[]): Membership | undefined {
  const vouched = newestOf(states.flatMap((state) => vouchedMembership(state) ?? []));
  const hasMember = states.some(
    (state) =>
      vouched && vouchedMembership(state) && memberWithId(vouched, state.enrollment?.nodeId),
  );
  return hasMember
    ? vouched
    : newestOf(states.flatMap((state) => state.enrollment?.membership ?? []));
}

/**
 * The membership that a server is to follow: `known` itself, unless a node has news. It goes over to
 * a newer lineage only once no active node of its own answers.
 */
export function membershipToFollow(
  states: readonly NodeState[],
  known: Membership | undefined,
): Membership | undefined {
  const stays = states.some((state) => {
    const own = activeUnder(state);
    return own && known && isSameLineage(own, known);
  });
  const held = states.flatMap((state) => {
    const membership = vouchedMembership(state);
    const ahead = membership && known ? lineageOf(membership) - lineageOf(known) : 0;
    if (ahead < 0 || (ahead > 0 && stays)) return [];
    // A joining node may belong to a cluster whose `init` is yet to be run again from the start.
    const ours = known
      ? membership?.clusterId === known.clusterId
      : state.enrollment?.phase !== "joining";
    return membership && ours ? [membership] : [];
  });
  // Servers that each settled on another cluster would give out the same IDs.
  if (new Set(held.map(({ clusterId }) => clusterId)).size > 1) return known;
  // At the same version, what a node holds goes before what the server remembers.
  const newest = newestOf(known ? [...held, known] : held);
  return known && newest && isSameMembership(known, newest) ? known : newest;
}
