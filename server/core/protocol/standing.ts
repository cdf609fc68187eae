import { isSameMembership, type Membership, memberWithId, newestOf } from "./membership.js";
import { type NodeState, type Phase, SCHEMA_VERSION } from "./node.js";

/** What a database that answers is to a cluster. Only "active" needs no explanation. */
export type Standing =
  | Phase
  | "standby"
  | "no-fsync"
  | "old-schema"
  | "new-schema"
  | "empty"
  | "foreign"
  | "fenced"
  | "removed"
  | "copied";

/**
 * `cluster` is the newest membership known; without one, the node is judged by its own. `others` are
 * the databases that answer beside it.
 */
export function standingOf(
  state: NodeState,
  cluster?: Membership,
  others: readonly NodeState[] = [],
): Standing {
  const { enrollment } = state;
  if (state.standby) return "standby";
  if (!state.fsync) return "no-fsync";
  if (state.lastBreakingVersion > SCHEMA_VERSION) return "new-schema";
  if (!enrollment) return "empty";
  const membership = cluster ?? enrollment.membership;
  if (enrollment.membership.clusterId !== membership.clusterId) return "foreign";
  if (state.schemaVersion < SCHEMA_VERSION) return "old-schema";
  if (enrollment.phase === "joining") return enrollment.fenced ? "fenced" : "joining";
  if (!memberWithId(membership, enrollment.nodeId)) return "removed";
  if (enrollment.fenced) return "fenced";
  return hasLiveCopy(state, others) ? "copied" : enrollment.phase;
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

/** Whether the node holds an offset, witnesses, and takes part in raising ceilings. */
export function isInService(standing: Standing | "down"): boolean {
  return standing === "active" || standing === "leaving";
}

/** The membership of a node whose word on it counts. */
export function trustedMembership(state: NodeState): Membership | undefined {
  const standing = standingOf(state);
  const trusted = isInService(standing) || standing === "joining" || standing === "removed";
  return trusted && !state.enrollment?.fenced ? state.enrollment?.membership : undefined;
}

/** The membership that a server is to follow: `known` itself, unless a node has news. */
export function membershipToFollow(
  states: readonly NodeState[],
  known: Membership | undefined,
): Membership | undefined {
  const held = states.flatMap((state) => {
    const membership = trustedMembership(state);
    // A joining node may belong to a cluster whose `init` is yet to be run again from the start.
    const ours = known
      ? membership?.clusterId === known.clusterId
      : state.enrollment?.phase !== "joining";
    return membership && ours ? [membership] : [];
  });
  // At the same version, what a node holds goes before what the server remembers.
  const newest = newestOf(known ? [...held, known] : held);
  return known && newest && isSameMembership(known, newest) ? known : newest;
}

/** The cause and the cure, worded to follow the node's address. */
export function explain(standing: Standing, offset: number | undefined): string {
  const at = offset ?? "OFFSET";
  switch (standing) {
    case "active":
      return "is active";
    case "joining":
      return "has not finished joining. Run the `ticketd init`, `node add` or `node recover` command that was cut short again";
    case "leaving":
      return `is half removed and reserves nothing. Run \`ticketd node remove ${at}\` again`;
    case "standby":
      return `is a standby in recovery. Use the primary, or promote it and run \`ticketd node recover ${at}=URL\``;
    case "no-fsync":
      return "has fsync=off, so a crash could lose reservations. Set fsync=on";
    case "old-schema":
      return "has an older schema than this release needs. Run `ticketd migrate`";
    case "new-schema":
      return "has a newer schema than this release can use. Upgrade ticketd";
    case "empty":
      return "is not a ticketd node. Run `ticketd init` for a new cluster, `ticketd node add` to grow one, or `ticketd node recover OFFSET=URL` if it stands in for a lost node";
    case "foreign":
      return "belongs to another cluster. Correct the URL or take it off the list";
    case "fenced":
      return `is fenced: it was restored, promoted or upgraded, so its marks may be too low. Run \`ticketd node recover ${at}=URL\``;
    case "removed":
      return "is no longer a node of the cluster. Take its URL off the list";
    case "copied":
      return "has the same node id as another running database, so one is a copy. Stop the copy and take it off the list";
  }
}
