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

/** A recovery that the last forced change began. It stays listed for a while after its end. */
export interface Recovering {
  readonly offset: number;
  /** The node ids of the database that takes the offset: the one it gets, and any that it had. */
  readonly nodeIds: readonly string[];
  /** A watcher began it, so any watcher may finish it. */
  readonly watched: boolean;
}

/** The even or the odd among the worker numbers of one offset. */
export type Half = 0 | 1;

/** Which node holds each offset. Every node has a copy, and the highest version is the truth. */
export interface Membership {
  readonly clusterId: string;
  /** The version of the last recovery that had no survivor, if there has been one. */
  readonly lineage?: number;
  /** The cluster id of the backups, if that recovery took a new one. */
  readonly replaces?: string;
  readonly version: number;
  readonly step: number;
  /** In offset order. */
  readonly members: readonly Member[];
  /** Vacant offsets in which a node that is gone may have reserved more than anyone knows. */
  readonly lost: readonly number[];
  /** The latest `closedAtMs` ever. New members inherit it, as they may inherit closed numbers. */
  readonly lastClosedAtMs: number;
  /** What ordered sequences need a majority of. Absent, it is the number of members. */
  readonly seats?: number;
  /** The last version whose forced change left nobody knowing the highest ordered IDs. */
  readonly orderedClosedVersion?: number;
  readonly recovering?: readonly Recovering[];
  /** When a watcher last began a recovery, by offset. */
  readonly watchedAtMs?: Readonly<Record<number, number>>;
  /** By offset, the half that its holder takes first. Absent, it is the even one. */
  readonly halves?: Readonly<Record<number, Half>>;
}

export function lineageOf({ lineage }: Membership): number {
  return lineage ?? 0;
}

export function isSameLineage(a: Membership, b: Membership): boolean {
  return a.clusterId === b.clusterId && a.lineage === b.lineage;
}

export function halfAt({ halves }: Membership, offset: number): Half {
  return halves?.[offset] ?? 0;
}

/** A node that is forced out may run on, so whoever follows it keeps to the other half. */
export function withHalvesTurned(membership: Membership, offsets: readonly number[]): Membership {
  const turned = offsets.map((offset) => [offset, halfAt(membership, offset) ? 0 : 1] as const);
  return { ...membership, halves: { ...membership.halves, ...Object.fromEntries(turned) } };
}

export function seatsOf({ seats, members }: Membership): number {
  return seats ?? members.length;
}

export function majorityOf(membership: Membership): number {
  return Math.floor(seatsOf(membership) / 2) + 1;
}

/** The recovery that this database is the target of. */
export function recoveryOf(
  { recovering }: Membership,
  nodeId: string | undefined,
): Recovering | undefined {
  return recovering?.find(({ nodeIds }) => nodeId !== undefined && nodeIds.includes(nodeId));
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

/** The offset that a database holds, or is being recovered to. */
export function offsetFor(membership: Membership, nodeId: string | undefined): number | undefined {
  return (memberWithId(membership, nodeId) ?? recoveryOf(membership, nodeId))?.offset;
}

export function memberAt(membership: Membership, offset: number): Member | undefined {
  return membership.members.find((member) => member.offset === offset);
}

/** The members' offsets that are not among these. */
export function offsetsBeside(
  { members }: Membership,
  seen: readonly (number | undefined)[],
): number[] {
  return members.map(({ offset }) => offset).filter((offset) => !seen.includes(offset));
}

export function vacantOffsets(membership: Membership): number[] {
  const all = Array.from({ length: membership.step }, (_, index) => index + 1);
  return all.filter((offset) => !memberAt(membership, offset));
}

/**
 * An ordinary removal, which also gives up every empty seat. So each staying member must first have
 * the highest marks of all members: a smaller majority may share no node with an earlier one.
 */
export function withoutOffsets(membership: Membership, offsets: readonly number[]): Membership {
  const members = membership.members.filter((member) => !offsets.includes(member.offset));
  return {
    ...membership,
    version: membership.version + 1,
    members,
    seats: members.length,
    recovering: [],
  };
}

/**
 * Forces nodes out, and keeps their seats. One of them may hold the only copy of a change that was
 * cut short, so the version rises by one more for each: that outranks an ordinary change, and a
 * forced removal of fewer nodes. It may also have missed a doubling, so every vacant offset counts
 * as lost. `activeSurvivors` is how many of the members that stay are active.
 */
export function withOffsetsLost(
  membership: Membership,
  offsets: readonly number[],
  { activeSurvivors = Infinity, minVersion = 0 } = {},
): Membership {
  const next = withoutOffsets(membership, offsets);
  const removed = membership.members.length - next.members.length;
  const version = Math.max(next.version + removed, minVersion);
  const seats = seatsOf(membership);
  const inEveryMajority = activeSurvivors + majorityOf(membership) > seats;
  return {
    ...next,
    version,
    seats,
    lost: vacantOffsets(next),
    ...(!inEveryMajority && { orderedClosedVersion: version }),
  };
}

export interface Joiner {
  readonly offset: number;
  readonly nodeId: string;
  readonly clockMs: number;
}

/**
 * Lists new members, each in an empty seat or a new one. An offset above the step doubles it: (k, o)
 * becomes (2k, o), a subset.
 */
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
    ...membership,
    version,
    step,
    seats: Math.max(seatsOf(membership), membership.members.length + added.length),
    members: [...membership.members, ...added].sort((a, b) => a.offset - b.offset),
    lost: lost.filter((offset) => !joiners.some((joiner) => joiner.offset === offset)),
    lastClosedAtMs: Math.max(membership.lastClosedAtMs, ...added.map((m) => m.closedAtMs)),
  };
}
