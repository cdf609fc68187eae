// Whether a database is one of two copies of a node that have run at the same time.
import { CLOCK_TOLERANCE_MS } from "../protocol/clock.js";
import { isConfirmed } from "../protocol/instance.js";
import type { HeldSighting, NodeState, Sighting } from "../protocol/node.js";
import { activeUnder } from "./memberships.js";

/** While any server reaches a node, its pulses and its peers' sightings of it are never this old. */
export const FRESH_MS = 5000;
/** Two clocks that are each in line may be this far apart. */
const OVERLAP_MS = 2 * CLOCK_TOLERANCE_MS;
/** Twice the URLs that a server can have. */
const MAX_SIGHTINGS = 128;

/**
 * Why this database may not belong with the others, or with the caller. Nothing proves which of two
 * copies is the original, so the doubt falls on both sides, and nothing passes between them.
 */
export function doubtOf(
  state: NodeState,
  others: readonly NodeState[],
): "rival" | "copied" | "disputed" | undefined {
  if (others.some((other) => areRivals(state, other))) return "rival";
  if (others.some((other) => isCopyBy(state, other) || isBesideCopy(state, other))) return "copied";
  return state.enrollment?.lacksReceipt && !state.enrollment.fenced ? "disputed" : undefined;
}

/** Active nodes of two lineages of one cluster, each of which would give out the other's IDs. */
function areRivals(a: NodeState, b: NodeState): boolean {
  if (a.enrollment?.membership.lineage === b.enrollment?.membership.lineage) return false;
  const [ours, theirs] = [activeUnder(a), activeUnder(b)];
  return ours !== undefined && ours.clusterId === theirs?.clusterId;
}

/** Whether `peer` is another running copy of this node, or has served beside one. */
function isCopyBy(state: NodeState, peer: NodeState): boolean {
  const isSameNode = peer.enrollment?.nodeId === state.enrollment?.nodeId;
  if (isSameNode) return peer.enrollment?.fenced === false && peer.instance !== state.instance;
  const other = sightingHeld(peer, state);
  if (!other || !state.life) return false;
  // Fresh news of another instance, from later than this one can account for. It ends when that stops.
  const { startedMs, inheritedPulse } = state.life;
  const accountedMs = Math.max(startedMs, (inheritedPulse?.atMs ?? 0) + FRESH_MS);
  return ranBeside(state, other) || (hasJustHeardOther(peer, state) && other.seenMs > accountedMs);
}

/**
 * A node that knows of a copy may itself be the one from the other side. Only a stray, which has served
 * beside this very instance, casts no doubt on it.
 */
function isBesideCopy(state: NodeState, copy: NodeState): boolean {
  const seen = sightingHeld(copy, state);
  const isStray = seen?.instance === state.instance && seen.seenMs > (copy.life?.sinceMs ?? 0);
  return knowsCopy(state, copy) && !isStray;
}

/** Whether `copy` has been confirmed, and so may have served, though `peer` served beside another. */
export function knowsCopy(peer: NodeState, copy: NodeState): boolean {
  return isConfirmed(copy) && sightingHeld(peer, copy) !== undefined && isCopyBy(copy, peer);
}

export interface Named {
  readonly address: string;
  readonly state: NodeState;
}

/** Which is which: the addresses that take this database for a copy, and those that it takes for one. */
export function sidesOf(
  state: NodeState,
  others: readonly Named[],
): Record<"doubtedBy" | "doubts", string[]> {
  const addressesWhere = (holds: typeof isCopyBy) =>
    others.filter((other) => holds(state, other.state)).map(({ address }) => address);
  return { doubtedBy: addressesWhere(isCopyBy), doubts: addressesWhere(isBesideCopy) };
}

/** Whether `peer` has a fresh sighting of another instance of this node. */
export function hasJustHeardOther(peer: NodeState, state: NodeState): boolean {
  const other = sightingHeld(peer, state);
  return other !== undefined && other.instance !== state.instance && isFresh(other);
}

/** The latest time at which an earlier instance of this node is known to have run. */
export function lastSeenMs(
  state: NodeState,
  others: readonly NodeState[],
  remembered: readonly Sighting[] = [],
): number {
  const all = [...remembered, ...others.flatMap((other) => sightingHeld(other, state) ?? [])];
  const own = all.filter(({ nodeId }) => nodeId === state.enrollment?.nodeId);
  return Math.max(0, ...own.flatMap(({ sinceMs, seenMs }) => [sinceMs, seenMs]));
}

/** None, until the instance is confirmed. */
export function sightingOf(state: NodeState, seenMs: number): Sighting | undefined {
  const { enrollment, instance, life } = state;
  if (!enrollment || life?.sinceMs === undefined) return undefined;
  return { nodeId: enrollment.nodeId, instance, sinceMs: life.sinceMs, seenMs };
}

/** Whether these are two instances of one node, and the earlier ran on beside the later. */
function overlap(a: Sighting, b: Sighting): boolean {
  const [earlier, later] = a.sinceMs <= b.sinceMs ? [a, b] : [b, a];
  return a.instance !== b.instance && earlier.seenMs > later.sinceMs + OVERLAP_MS;
}

/** A database that answers now has outlasted every sighting, whatever the clocks say. */
function ranBeside(state: NodeState, other: Sighting): boolean {
  const own = sightingOf(state, Infinity);
  return own !== undefined && overlap(own, other);
}

function isFresh({ ageMs }: HeldSighting): boolean {
  return Math.abs(ageMs) < FRESH_MS;
}

/** What `peer` remembers of this node. */
function sightingHeld(peer: NodeState, { enrollment }: NodeState): HeldSighting | undefined {
  return peer.life?.sightings.find(({ nodeId }) => nodeId === enrollment?.nodeId);
}

/**
 * The latest instance of each node in the copy of the cluster that a server has served. It outlives
 * the URLs, so a server that is pointed at another copy knows it.
 */
export class SightingBook {
  readonly #byNodeId = new Map<string, Sighting>();

  get all(): Sighting[] {
    return [...this.#byNodeId.values()];
  }

  keep(sighting: Sighting): void {
    const { nodeId, sinceMs, seenMs } = sighting;
    const held = this.#byNodeId.get(nodeId);
    if (held && (sinceMs - held.sinceMs || seenMs - held.seenMs) <= 0) return;
    this.#byNodeId.delete(nodeId);
    this.#byNodeId.set(nodeId, sighting);
    const [stalest] = this.#byNodeId.keys();
    if (stalest && this.#byNodeId.size > MAX_SIGHTINGS) this.#byNodeId.delete(stalest);
  }

  /** Whether this database is a copy of a node that the server knows, or has served beside one. */
  disowns(state: NodeState): boolean {
    const own = this.#byNodeId.get(state.enrollment?.nodeId ?? "");
    if (own && ranBeside(state, own)) return true;
    return (state.life?.sightings ?? []).some((theirs) => {
      const ours = this.#byNodeId.get(theirs.nodeId);
      if (!ours || ours.instance === theirs.instance) return false;
      // Fresh news needs no allowance for clocks: if it misleads, it is stale in a moment.
      const ranOn = theirs.sinceMs < ours.sinceMs && ours.sinceMs < theirs.seenMs;
      return overlap(ours, theirs) || (ranOn && isFresh(theirs));
    });
  }
}
