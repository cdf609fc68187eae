import type { Block } from "../../../../client/common/blocks/block.js";
import type { NoAnswer } from "../../cluster/node-monitor.js";
import type { RefusalReason } from "../../protocol/node.js";
import type { Runtime } from "../../runtime.js";

/** How long the rest of the nodes get, once those that answered are enough for another round. */
const MIN_GRACE_MS = 5;
const MAX_GRACE_MS = 40;

/**
 * A node's answer: the first of the values that it granted, or why it granted none.
 * "ahead": its mark is of a date that has not come.
 */
export type Vote = bigint | RefusalReason | NoAnswer["refused"] | "exhausted" | "ahead";

/** A node that refuses for one of these may well grant the next round. */
const PASSING = new Set<Vote>(["membership", "settings", "restarted", "exhausted"]);

export interface Tally {
  /** What a majority granted. Its count may be 0. */
  readonly won: Block;
  readonly votes: readonly Vote[];
  /** A majority granted, so if nothing was won, another server's round came in between. */
  readonly granted: boolean;
}

/** The longest run of values that `majority` of the grants share. Each has `count` from its first. */
export function sharedValues(firsts: readonly bigint[], count: number, majority: number): Block {
  const sorted = firsts.toSorted((a, b) => (a < b ? -1 : 1));
  let best = { first: 0n, step: 1n, count: 0 };
  for (const [at, lowest] of sorted.entries()) {
    const first = sorted[at + majority - 1];
    const shared = first === undefined ? 0 : count - Number(first - lowest);
    if (first !== undefined && shared > best.count) best = { first, step: 1n, count: shared };
  }
  return best;
}

/**
 * Counts votes until the round is decided. It never waits long for one node while the others could
 * make a majority. A vote may never come, if its node stays busy with an earlier round.
 */
export function tally(
  pending: readonly Promise<Vote>[],
  { count, majority, runtime }: { count: number; majority: number; runtime: Runtime },
): Promise<Tally> {
  const startedMs = runtime.monotonicMs();
  const votes: Vote[] = [];
  const firsts: bigint[] = [];
  let cancelGrace: (() => void) | undefined;
  let decided = false;
  return new Promise((resolve) => {
    const decide = () => {
      decided = true;
      cancelGrace?.();
      resolve({
        won: sharedValues(firsts, count, majority),
        votes,
        granted: firsts.length >= majority,
      });
    };
    const take = (vote: Vote) => {
      if (decided) return;
      votes.push(vote);
      if (typeof vote === "bigint") firsts.push(vote);
      const outstanding = pending.length - votes.length;
      const willing = firsts.length + votes.filter((other) => PASSING.has(other)).length;
      const hopeless = willing + outstanding < majority;
      const whole =
        firsts.length >= majority && sharedValues(firsts, count, majority).count === count;
      if (outstanding === 0 || hopeless || whole) {
        decide();
      } else if (willing >= majority) {
        const tookMs = runtime.monotonicMs() - startedMs;
        cancelGrace ??= runtime.after(Math.min(MAX_GRACE_MS, MIN_GRACE_MS + tookMs), decide);
      }
    };
    for (const vote of pending) void vote.then(take);
  });
}
