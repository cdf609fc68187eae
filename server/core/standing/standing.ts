// The one question of this folder: may this database be used, and if not, why?
import { CONFIRM_AFTER_MS, isConfirmed } from "../protocol/instance.js";
import {
  isSameLineage,
  isSameMembership,
  memberAt,
  type Membership,
  memberWithId,
  recoveryOf,
} from "../protocol/membership.js";
import { type NodeProblem, problemOf } from "../protocol/node-problem.js";
import { type NodeState, SCHEMA_VERSION } from "../protocol/node.js";
import { isInService, type Standing } from "../protocol/standing.js";
import {
  doubtOf,
  hasJustHeardOther,
  lastSeenMs,
  type Named,
  sidesOf,
  SightingBook,
} from "./copies.js";
import type { Instances } from "./instances.js";
import { vouchedMembership } from "./memberships.js";
import { isBelieved } from "./rewinds.js";

/**
 * The answer by what the databases say. `others` are those that answer beside this one.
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

/** The answer as a problem to report. `others` are the databases that answer beside this one. */
export function standingProblem(
  { address, state }: Named,
  standing: Exclude<Standing, "active">,
  offset: number | undefined,
  others: readonly Named[],
): NodeProblem {
  if (standing === "copied") return { code: standing, address, offset, ...sidesOf(state, others) };
  return problemOf(standing, { address, offset, forgot: state.enrollment?.forgot });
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

/** The facts that a server has of one URL. */
export interface Observed {
  readonly state: NodeState | undefined;
  readonly liveState: NodeState | undefined;
  readonly instances: Instances;
  readonly alternates: boolean;
  readonly hasWritten: boolean;
}

interface View {
  readonly monitors: readonly Observed[];
  readonly membership: Membership | undefined;
}

/** A server's answer, which adds what it remembers. It only reads the facts, and asks no node. */
export class Standings {
  readonly sightings = new SightingBook();
  readonly #view: View;

  constructor(view: View) {
    this.#view = view;
  }

  of(node: Observed): Standing | "down" {
    const state = node.liveState;
    if (!state) return "down";
    if (node.alternates || this.sightings.disowns(state)) return "copied";
    return standingOf(state, this.#view.membership, statesOf(this.#view.monitors));
  }

  /** Whether it may be of another copy of the cluster. It is then only watched. */
  isApart({ state, alternates }: Observed): boolean {
    if (!state?.enrollment) return false;
    const others = statesOf(this.#view.monitors);
    return alternates || this.sightings.disowns(state) || doubtOf(state, others) !== undefined;
  }

  /** Whether it is a member whose marks count. Those of a fenced one may be low, but were granted. */
  isReadable(node: Observed): boolean {
    const [standing, { membership }] = [this.of(node), this.#view];
    const own = node.state?.enrollment;
    if (!membership || !own || own.phase === "joining" || this.isApart(node)) return false;
    if (standing !== "fenced" && !isInService(standing)) return false;
    const held = own.membership;
    return held.version < membership.version
      ? isSameLineage(held, membership)
      : isSameMembership(held, membership);
  }

  /** Whether it may be asked to reserve or to vote. */
  mayGrant(node: Observed): boolean {
    const { state } = node;
    if (!state || this.of(node) !== "active") return false;
    return isConfirmed(state) || isBelieved(state, this.witnesses());
  }

  /**
   * What to record on a node, if it can now be confirmed or has been compared with every member.
   * `levelledWith` has the ids of the peers whose marks a whole pass has held against this instance's.
   */
  confirmation(
    { state, instances }: Observed,
    levelledWith: readonly string[],
    nowMs: number,
  ): { afterMs: number; compared: boolean } | undefined {
    const { monitors, membership } = this.#view;
    if (!state || !membership || state.life?.compared) return undefined;
    if (nowMs - instances.answeringSinceMs < CONFIRM_AFTER_MS) return undefined;
    const peers = statesOf(monitors.filter((peer) => this.isReadable(peer)));
    if (peers.some((peer) => hasJustHeardOther(peer, state))) return undefined;

    const isCovered = (peer: NodeState) => [idOf(state), ...levelledWith].includes(idOf(peer));
    const witnesses = this.witnesses().filter(isCovered);
    const vouching = [state, ...witnesses].map(idOf);
    const compared = membership.members.every(({ nodeId }) => vouching.includes(nodeId));
    const isSound = instances.vouched || (peers.every(isCovered) && isBelieved(state, witnesses));
    if (!compared && (isConfirmed(state) || !isSound)) return undefined;
    return { afterMs: lastSeenMs(state, statesOf(monitors), this.sightings.all), compared };
  }

  /** The members that could know what another has granted, because they are taking writes. */
  witnesses(among = this.#view.monitors): NodeState[] {
    const isWitness = (node: Observed) =>
      node.hasWritten && isInService(this.of(node)) && this.isReadable(node);
    return statesOf(among.filter(isWitness));
  }
}

const idOf = ({ enrollment }: NodeState) => enrollment?.nodeId ?? "";

export function statesOf(nodes: readonly Observed[]): NodeState[] {
  return nodes.map(({ liveState }) => liveState).filter((state) => state !== undefined);
}
