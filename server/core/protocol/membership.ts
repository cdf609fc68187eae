import { isDeepStrictEqual } from "node:util";

export const MAX_STEP = 1024;

export interface Member {
  readonly offset: number;
  readonly nodeId: string;
  /** The version that first listed it. */
  readonly joinedVersion: number;
  /** It took a lost offset, so it starts above every ceiling. */
  readonly replacesLost: boolean;
  /** Its worker numbers stay closed for a window's length after this time; 0 if they never were. */
  readonly closedAtMs: number;
}

/** Which node holds each offset. Every node has a copy, and the highest version is the truth. */
export interface Membership {
  readonly clusterId: string;
  readonly version: number;
  readonly step: number;
  /** In offset order. */
  readonly members: readonly Member[];
  /** Vacant offsets in which a node that is gone may have reserved more than anyone knows. */
  readonly lost: readonly number[];
  /** The latest `closedAtMs` ever. New members inherit it, as they may inherit closed numbers. */
  readonly lastClosedAtMs: number;
}

export function isSameMembership(a: Membership, b: Membership): boolean {
  return a === b || (a.version === b.version && isDeepStrictEqual(a, b));
}

/** The first of those with the highest version. */
export function newestOf(memberships: readonly Membership[]): Membership | undefined {
  return memberships.toSorted((a, b) => b.version - a.version)[0];
}

export function memberWithId(
  membership: Membership,
  nodeId: string | undefined,
): Member | undefined {
  return membership.members.find((member) => member.nodeId === nodeId);
}

export function memberAt(membership: Membership, offset: number): Member | undefined {
  return membership.members.find((member) => member.offset === offset);
}

export function vacantOffsets(membership: Membership): number[] {
  const all = Array.from({ length: membership.step }, (_, index) => index + 1);
  return all.filter((offset) => !memberAt(membership, offset));
}

export function withoutOffsets(membership: Membership, offsets: readonly number[]): Membership {
  const members = membership.members.filter((member) => !offsets.includes(member.offset));
  return { ...membership, version: membership.version + 1, members };
}

/**
 * Forces nodes out. One of them may hold the only copy of a change that was cut short, so the
 * version rises by one more for each: that outranks an ordinary change, and a forced removal of
 * fewer nodes. It may also have missed a doubling, so every vacant offset counts as lost.
 */
export function withOffsetsLost(membership: Membership, offsets: readonly number[]): Membership {
  const next = withoutOffsets(membership, offsets);
  const removed = membership.members.length - next.members.length;
  return { ...next, version: next.version + removed, lost: vacantOffsets(next) };
}

export interface Joiner {
  readonly offset: number;
  readonly nodeId: string;
  readonly clockMs: number;
}

/** Lists new members. An offset above the step doubles it: (k, o) becomes (2k, o), a subset. */
export function withJoiners(membership: Membership, joiners: readonly Joiner[]): Membership {
  const version = membership.version + 1;
  let { step, lost } = membership;
  while (joiners.some(({ offset }) => offset > step)) {
    lost = [...lost, ...lost.map((offset) => offset + step)];
    step *= 2;
  }
  const added = joiners.map(({ offset, nodeId, clockMs }) => {
    const replacesLost = lost.includes(offset);
    const closedAtMs = Math.max(membership.lastClosedAtMs, replacesLost ? clockMs : 0);
    return { offset, nodeId, joinedVersion: version, replacesLost, closedAtMs };
  });
  return {
    clusterId: membership.clusterId,
    version,
    step,
    members: [...membership.members, ...added].sort((a, b) => a.offset - b.offset),
    lost: lost.filter((offset) => !joiners.some((joiner) => joiner.offset === offset)),
    lastClosedAtMs: Math.max(membership.lastClosedAtMs, ...added.map((m) => m.closedAtMs)),
  };
}
