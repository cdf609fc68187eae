import { isConfirmed } from "../protocol/instance.js";
import type { NodeState } from "../protocol/node.js";
import { FRESH_MS } from "./copies.js";

/** A copy that has not answered for this long counts as gone. */
const COPY_GONE_MS = 15_000;
const MAX_REMEMBERED = 4;
/** The pulses that other servers can make between two heartbeats of this one, and to spare. */
const MAX_UNSEEN_PULSES = 3;

/** The instances that have answered at one URL. Times are on the monotonic clock. */
export class Instances {
  /** Since when the present instance has answered without a break. */
  answeringSinceMs = Infinity;
  /** The present instance is confirmed, or holds all that a confirmed one wrote until it went away. */
  vouched = false;
  readonly #met = new Map<string, { firstAnsweredMs: number; lastAskedMs: number }>();

  /** Notes an answer of any instance, to a statement that was sent at `askedMs`. */
  meet(instance: string, askedMs: number, nowMs: number): void {
    const met = this.#met.get(instance) ?? { firstAnsweredMs: nowMs, lastAskedMs: askedMs };
    this.#met.delete(instance);
    this.#met.set(instance, { ...met, lastAskedMs: Math.max(met.lastAskedMs, askedMs) });
    for (const oldest of [...this.#met.keys()].slice(0, -MAX_REMEMBERED)) this.#met.delete(oldest);
  }

  /** Whether this instance and another have each answered after the other, as behind a balancer. */
  alternates(instance: string, nowMs: number): boolean {
    const own = this.#met.get(instance);
    if (!own || this.#met.size < 2) return false;
    const sinceMs = Math.max(own.firstAnsweredMs, nowMs - COPY_GONE_MS);
    return [...this.#met.values()].some(
      (other) =>
        other !== own && other.lastAskedMs > sinceMs && own.lastAskedMs > other.firstAnsweredMs,
    );
  }

  /** Takes a heartbeat's answer, and the one before it. */
  follow(state: NodeState, before: NodeState | undefined, nowMs: number): void {
    if (state.instance !== before?.instance) {
      this.answeringSinceMs = nowMs;
      this.vouched &&= before !== undefined && continues(state, before);
    }
    this.answeringSinceMs = Math.min(this.answeringSinceMs, nowMs);
    this.vouched ||= isConfirmed(state);
  }
}

/** A count far above the last one seen would show that this server was not watching at the end. */
function continues({ life }: NodeState, before: NodeState): boolean {
  const [held, seen] = [life?.inheritedPulse, before.life?.pulse];
  if (!held || !seen || held.instance !== seen.instance) return false;
  const unseen = held.count - seen.count;
  return before.clockMs - seen.atMs < FRESH_MS && unseen >= 0 && unseen <= MAX_UNSEEN_PULSES;
}
