// Putting one question to all the voters, and telling which of their answers count.
import type { ActiveNode } from "../cluster/cluster.js";
import { majorityOf, type Membership } from "../protocol/membership.js";
import type { Refusal } from "../protocol/node.js";
import type { Runtime } from "../runtime.js";
import type { Reply } from "./lane.js";

/** How long the rest get, once those that have answered are enough to go on with. */
const MIN_GRACE_MS = 5;
const MAX_GRACE_MS = 40;

/** A node that refuses for one of these may well agree once the server has caught up. */
const PASSING = new Set(["membership", "settings", "restarted", "stalled", "exhausted"]);

export const isPassing = (refusal: string) => PASSING.has(refusal);

/** An active member, as it was when a round began. It refuses if it has restarted since. */
export interface Voter extends ActiveNode {
  readonly confirmed: boolean;
}

/** The voters of one round: a majority or more. */
export interface Panel {
  readonly membership: Membership;
  readonly voters: readonly Voter[];
}

/** The answers of a majority or more. Something is decided if `needed` of them agree on it. */
export interface Poll<T> {
  readonly answers: readonly T[];
  readonly needed: number;
}

/** Too few nodes answered. */
export class Setback extends Error {
  readonly refusals: readonly string[];

  constructor(refusals: readonly string[]) {
    super(`too few nodes answered (${refusals.join(", ")})`);
    this.refusals = refusals;
  }
}

export interface Polling<T> {
  readonly runtime: Runtime;
  readonly ask: (voter: Voter) => Reply<T>;
  /** Whether further answers could add nothing. */
  readonly isEnough?: (poll: Poll<T>) => boolean;
  /** What the members hold that have not voted, and can still be read. */
  readonly readOthers?: (voted: readonly Voter[]) => Promise<T[]>;
}

/**
 * An unconfirmed node may have been rewound, and with one that was away it is a majority that has
 * forgotten. So it counts only if the others are too few without it. Then every member that answers
 * is heard, and each has a veto.
 */
export async function poll<T extends object>(panel: Panel, polling: Polling<T>): Promise<Poll<T>> {
  const majority = majorityOf(panel.membership);
  const { votes, refusals } = await collect(panel, polling);
  const confirmed = confirmedAmong(votes);
  if (confirmed.length >= majority) return { answers: confirmed, needed: majority };
  if (votes.size < majority) throw new Setback(refusals);
  const answers = [...votes.values(), ...((await polling.readOthers?.([...votes.keys()])) ?? [])];
  return { answers, needed: answers.length };
}

function confirmedAmong<T>(votes: ReadonlyMap<Voter, T>): T[] {
  return [...votes].filter(([voter]) => voter.confirmed).map(([, answer]) => answer);
}

/** It never waits long for one node while the others could make a majority, now or in another try. */
function collect<T extends object>(
  { membership, voters }: Panel,
  { runtime, ask, isEnough = () => true }: Polling<T>,
): Promise<{ votes: Map<Voter, T>; refusals: string[] }> {
  const majority = majorityOf(membership);
  const startedMs = runtime.monotonicMs();
  const [votes, refusals] = [new Map<Voter, T>(), [] as string[]];
  let cancelGrace: (() => void) | undefined;
  let over = false;
  return new Promise((resolve) => {
    const end = () => {
      over = true;
      cancelGrace?.();
      resolve({ votes, refusals });
    };
    const take = (voter: Voter, answer: T | Refusal<string>) => {
      if (over) return;
      if ("refused" in answer) refusals.push(answer.refused);
      else votes.set(voter, answer);
      const answers = confirmedAmong(votes);
      const possible = voters.length - refusals.length;
      if (possible === votes.size || possible < majority) end();
      else if (answers.length >= majority && isEnough({ answers, needed: majority })) end();
      else if (answers.length + refusals.filter(isPassing).length >= majority) {
        const tookMs = runtime.monotonicMs() - startedMs;
        cancelGrace ??= runtime.after(Math.min(MAX_GRACE_MS, MIN_GRACE_MS + tookMs), end);
      }
    };
    for (const voter of voters) void ask(voter).then((answer) => take(voter, answer));
  });
}
