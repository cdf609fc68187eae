// Whose word on the membership counts.
import {
  isSameLineage,
  isSameMembership,
  lineageOf,
  type Membership,
  memberWithId,
  newestOf,
} from "../protocol/membership.js";
import type { NodeState } from "../protocol/node.js";

/**
 * The one rule on whose membership counts: an unfenced node's does. Only `resume` and `recover` look
 * further, through `membershipToRecover`.
 */
export function vouchedMembership({ enrollment }: NodeState): Membership | undefined {
  return enrollment?.fenced === false ? enrollment.membership : undefined;
}

/** Its own membership, if it is an active node by its own word. */
export function activeUnder(state: NodeState): Membership | undefined {
  const [membership, { enrollment }] = [vouchedMembership(state), state];
  const active = membership && enrollment?.phase === "active" && !state.standby;
  return active && memberWithId(membership, enrollment.nodeId) ? membership : undefined;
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
