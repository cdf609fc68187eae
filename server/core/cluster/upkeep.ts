// What a server writes to a node after its heartbeat.
import { isInLine } from "../protocol/clock.js";
import { isSameLineage, type Membership } from "../protocol/membership.js";
import type { Node, Sighting } from "../protocol/node.js";
import { FRESH_MS, sightingOf } from "../standing/copies.js";
import { vouchedMembership } from "../standing/memberships.js";
import type { NodeMonitor } from "./node-monitor.js";

/** Under a heartbeat, so that one server alone keeps the pulse fresh, and many write no more. */
const PULSE_EVERY_MS = 1500;

/** Copies the newer membership to a node that is behind. One that was forced out then stops. */
export async function catchUp(
  monitor: NodeMonitor,
  membership: Membership | undefined,
): Promise<void> {
  const held = monitor.liveState && vouchedMembership(monitor.liveState);
  if (!membership || !held || !isSameLineage(held, membership)) return;
  const { writes } = monitor;
  if (held.version >= membership.version || (writes.rank > 0 && writes.unsettled > 0)) return;
  const adopting = monitor.write((node) => node.adopt({ membership }));
  if (writes.rank === 0) await adopting;
}

/** A pulse is also the test of whether a node can write. A lone node needs it for nothing else. */
export function isPulseDue(
  { state, writes, hasWritten }: NodeMonitor,
  { membership, sightings }: { membership: Membership; sightings: readonly Sighting[] },
  nowMs: number,
): boolean {
  if (!state || state.readOnly || (writes.rank > 0 && writes.unsettled > 0)) return false;
  const isOld = (ageMs: number) => Math.abs(ageMs) > PULSE_EVERY_MS;
  // The server that has been writing the pulses may not reach the peers that this one does.
  const hasNews = sightings.some(({ nodeId, seenMs }) => {
    const held = state.life?.sightings.find((sighting) => sighting.nodeId === nodeId);
    return !held || (isOld(held.ageMs) && seenMs > held.seenMs);
  });
  const isLate =
    membership.members.length > 1 && isOld(state.clockMs - (state.life?.pulse?.atMs ?? 0));
  return hasNews || isLate || (!hasWritten && writes.rank === 0) || writes.isTestDue(nowMs);
}

/** A server can vouch for a node only by a fresh pulse that it has seen, so it looks at its first. */
export async function pulse(
  monitor: NodeMonitor,
  request: Parameters<Node["pulse"]>[0],
): Promise<void> {
  const { triesRoom } = monitor.writes;
  const answer = await monitor.write((node) => node.pulse({ ...request, triesRoom }));
  const { state } = monitor;
  const isFresh = state?.life?.pulse && state.clockMs - state.life.pulse.atMs < FRESH_MS;
  if (!isFresh && !("refused" in answer)) await monitor.probe();
}

/** A clock that is out of line would make the next instance look like a copy. */
export function sightingAt({ liveState, skewMs }: NodeMonitor): Sighting | undefined {
  return liveState && sightingOf(liveState, isInLine(skewMs) ? liveState.clockMs : 0);
}
