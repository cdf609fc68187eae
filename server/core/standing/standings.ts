import { CONFIRM_AFTER_MS, isConfirmed } from "../protocol/instance.js";
import type { Membership } from "../protocol/membership.js";
import type { NodeState } from "../protocol/node.js";
import { canVouch, isInService, type Standing } from "../protocol/standing.js";
import { doubtOf, hasJustHeardOther, lastSeenMs, SightingBook } from "./copies.js";
import type { Instances } from "./instances.js";
import { isBelieved } from "./rewinds.js";
import { standingOf } from "./standing.js";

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

/** A server's verdict on each of its databases. It only reads the facts, and asks no node. */
export class Standings {
  readonly sightings = new SightingBook();
  readonly #view: View;

  constructor(view: View) {
    this.#view = view;
  }

  /** May this database be used, and if not, why? */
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
    if (!membership || !node.state || this.isApart(node)) return false;
    return (standing === "fenced" || isInService(standing)) && canVouch(node.state, membership);
  }

  /** Whether it may be asked to reserve or to vote. */
  mayGrant(node: Observed): boolean {
    const { state } = node;
    if (!state || this.of(node) !== "active") return false;
    return isConfirmed(state) || isBelieved(state, this.#witnesses());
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
    const witnesses = this.#witnesses().filter(isCovered);
    const vouching = [state, ...witnesses].map(idOf);
    const compared = membership.members.every(({ nodeId }) => vouching.includes(nodeId));
    const isSound = instances.vouched || (peers.every(isCovered) && isBelieved(state, witnesses));
    if (!compared && (isConfirmed(state) || !isSound)) return undefined;
    return { afterMs: lastSeenMs(state, statesOf(monitors), this.sightings.all), compared };
  }

  /** The members that could know what another has granted, because they are taking writes. */
  #witnesses(): NodeState[] {
    const isWitness = (node: Observed) =>
      node.hasWritten && isInService(this.of(node)) && this.isReadable(node);
    return statesOf(this.#view.monitors.filter(isWitness));
  }
}

const idOf = ({ enrollment }: NodeState) => enrollment?.nodeId ?? "";

export function statesOf(nodes: readonly Observed[]): NodeState[] {
  return nodes.map(({ liveState }) => liveState).filter((state) => state !== undefined);
}
