// An instance is one run of a node's database. The next may be a rewind, or a copy that runs beside it.
import { CLOCK_TOLERANCE_MS } from "./clock.js";
import type { HeldSighting, NodeState, Sighting } from "./node-state.js";

/** Every running server's receipt reaches a node within this time of its first answer. */
export const CONFIRM_AFTER_MS = 5000;
/** While any server reaches a node, its pulses and its peers' sightings of it are never this old. */
export const FRESH_MS = 5000;
/** Two clocks that are each in line may be this far apart. */
const OVERLAP_MS = 2 * CLOCK_TOLERANCE_MS;

export function isConfirmed({ enrollment }: NodeState): boolean {
  return enrollment?.confirmed === true;
}

export function sightingOf({
  enrollment,
  instance,
  life,
  clockMs,
}: NodeState): Sighting | undefined {
  if (!enrollment || life?.sinceMs === undefined) return undefined;
  return { nodeId: enrollment.nodeId, instance, sinceMs: life.sinceMs, seenMs: clockMs };
}

/** Whether these are two instances of one node, and the earlier ran on beside the later. */
function overlap(a: Sighting, b: Sighting): boolean {
  if (a.nodeId !== b.nodeId || a.instance === b.instance) return false;
  const [earlier, later] = a.sinceMs <= b.sinceMs ? [a, b] : [b, a];
  return earlier.seenMs > later.sinceMs + OVERLAP_MS;
}

/**
 * Whether a node has served beside a twin of the instance that a server knows. Fresh news of an earlier
 * one needs no allowance for clocks: if it misleads, it is stale in a moment.
 */
export function showsTwinOf(known: Sighting, held: HeldSighting): boolean {
  const ranOn = held.sinceMs < known.sinceMs && known.sinceMs < held.seenMs;
  return overlap(known, held) || (held.instance !== known.instance && ranOn && isFresh(held));
}

/** Whether a sighting shows that a confirmed instance was replaced and is back, or has had a twin. */
export function isTwinBy(state: NodeState, other: Sighting): boolean {
  const sinceMs = state.life?.sinceMs;
  if (sinceMs === undefined || other.nodeId !== state.enrollment?.nodeId) return false;
  if (other.instance === state.instance) return false;
  return other.sinceMs >= sinceMs || other.seenMs > sinceMs + OVERLAP_MS;
}

/**
 * Whether a peer has just heard from another instance of this node, later than this one can account
 * for. That ends by itself when the other stops.
 */
function isShadowed(state: NodeState, peer: NodeState): boolean {
  const { life } = state;
  if (!life) return false;
  const accountedMs = Math.max(life.startedMs, (life.inheritedPulse?.atMs ?? 0) + FRESH_MS);
  return (otherJustHeard(state, peer)?.seenMs ?? 0) > accountedMs;
}

/** A fresh sighting that `peer` has of another instance of this node. None is confirmed beside one. */
export function otherJustHeard(state: NodeState, peer: NodeState): Sighting | undefined {
  const other = sightingHeld(peer, state);
  return other && other.instance !== state.instance && isFresh(other) ? other : undefined;
}

function isFresh({ ageMs }: HeldSighting): boolean {
  return Math.abs(ageMs) < FRESH_MS;
}

/** Whether `peer` has served beside a twin of this node. An unconfirmed node casts no doubt on a peer. */
function disowns(peer: NodeState, state: NodeState): boolean {
  const other = sightingHeld(peer, state);
  if (!other || !isConfirmed(state)) return false;
  return isTwinBy(state, other) || isShadowed(state, peer);
}

/**
 * Whether this node and one of the others are of different copies of the cluster. Nothing tells which
 * is the original, so it holds for both. Only a stray twin, which has served beside the very instance
 * that disowns it, casts no doubt on that one.
 */
export function isEstranged(state: NodeState, others: readonly NodeState[]): boolean {
  return others.some(
    (other) => disowns(other, state) || (disowns(state, other) && !hasServedBeside(other, state)),
  );
}

/** A copy also remembers the instances that ran beside its original, but from before its own time. */
function hasServedBeside(twin: NodeState, peer: NodeState): boolean {
  const seen = sightingHeld(twin, peer);
  return seen?.instance === peer.instance && seen.seenMs > (twin.life?.sinceMs ?? 0);
}

export function hasTwin(state: NodeState, others: readonly NodeState[]): boolean {
  if (isEstranged(state, others)) return true;
  return !isConfirmed(state) && others.some((other) => isShadowed(state, other));
}

/** The latest time at which an earlier instance of this node is known to have run. */
export function lastSeenMs({ enrollment }: NodeState, sightings: readonly Sighting[]): number {
  const own = sightings.filter(({ nodeId }) => nodeId === enrollment?.nodeId);
  return Math.max(0, ...own.flatMap(({ sinceMs, seenMs }) => [sinceMs, seenMs]));
}

export function sightingsOf(states: readonly NodeState[]): Sighting[] {
  return states.flatMap(({ life }) => life?.sightings ?? []);
}

/** What `peer` remembers of this node. */
function sightingHeld(peer: NodeState, { enrollment }: NodeState): HeldSighting | undefined {
  return peer.life?.sightings.find(({ nodeId }) => nodeId === enrollment?.nodeId);
}
