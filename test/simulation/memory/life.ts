import { CLOCK_TOLERANCE_MS } from "../../../server/core/protocol/clock.js";

const SPARE_SIGHTINGS = 8;

/** The tables of migrations/functions/instance.sql, in memory. They are replaced, never changed. */
export const BLANK_LIFE = { compared: false, namesAllowedIn: 0, sightings: [] };

export function describeLife(life, { instance, startedMs, nowMs }) {
  const confirmed = life.confirmedInstance === instance;
  const hasPulsed = life.pulse?.instance === instance;
  return {
    startedMs,
    sinceMs: confirmed ? life.sinceMs : undefined,
    compared: confirmed && life.compared,
    pulse: hasPulsed ? life.pulse : undefined,
    inheritedPulse: hasPulsed ? life.inheritedPulse : life.pulse,
    namesAllowedIn: life.namesAllowedIn,
    sightings: life.sightings.map(({ nodeId, instance, sinceMs, seenMs, heardMs }) => ({
      nodeId,
      instance,
      sinceMs,
      seenMs,
      ageMs: nowMs - heardMs,
    })),
  };
}

export function isFencedBy(life, instance, receipt) {
  if (receipt.instance === instance || life.confirmedInstance !== instance) return true;
  return !life.compared && !(receipt.atMs > life.sinceMs + 2 * CLOCK_TOLERANCE_MS);
}

export function withConfirmation(life, { instance, afterMs, compared }, nowMs) {
  if (life.confirmedInstance === instance) return { ...life, compared: compared || life.compared };
  const sinceMs = Math.max(nowMs, afterMs + 1, (life.sinceMs ?? 0) + 1);
  return { ...life, confirmedInstance: instance, sinceMs, compared };
}

export function withPulse(life, { membership, sightings, namesAllowedIn }, { instance, nowMs }) {
  const held = new Map(life.sightings.map((sighting) => [sighting.nodeId, sighting]));
  for (const sighting of sightings) {
    const seenMs = Math.min(sighting.seenMs, nowMs + CLOCK_TOLERANCE_MS);
    const before = held.get(sighting.nodeId);
    if (!before || (sighting.sinceMs - before.sinceMs || seenMs - before.seenMs) > 0)
      held.set(sighting.nodeId, { ...sighting, seenMs, heardMs: nowMs });
  }
  return {
    ...life,
    namesAllowedIn: Math.max(life.namesAllowedIn, namesAllowedIn),
    inheritedPulse: life.pulse?.instance === instance ? life.inheritedPulse : life.pulse,
    pulse: { instance, count: (life.pulse?.count ?? 0) + 1, atMs: nowMs },
    sightings: [...held.values()]
      .sort((a, b) => b.heardMs - a.heardMs)
      .slice(0, membership.members.length + SPARE_SIGHTINGS)
      .sort((a, b) => (a.nodeId < b.nodeId ? -1 : 1)),
  };
}
