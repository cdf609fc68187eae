import { type Membership, memberWithId } from "./membership.js";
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

/** `cluster` is the newest membership known; without one, the node is judged by its own. */
export function standingOf(state: NodeState, cluster?: Membership): Standing {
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
  return enrollment.fenced ? "fenced" : enrollment.phase;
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
