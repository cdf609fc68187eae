import { Backoff } from "../../../client/common/backoff.js";
import type { NodeState } from "../protocol/node.js";
import type { Answered, NodeFailure } from "./endpoint.js";
import type { NodeFacts } from "./node-facts.js";

/** How often a healthy node is asked for its state. `advance` promises to take effect in 10 s. */
export const HEARTBEAT_MS = 2000;
/** How often a node is asked while it waits to be confirmed, or has a copy. */
const DOUBT_HEARTBEAT_MS = 1000;
/** However many requests are waiting, a node that is down is not probed more often than this. */
const MIN_PROBE_GAP_MS = 40;

interface Probing {
  readonly describe: () => Promise<Answered<NodeState> | NodeFailure>;
  readonly onFailure: (failure: NodeFailure) => void;
  readonly onProbed: () => Promise<void>;
}

/** The loop that keeps the facts of one database fresh, one probe at a time. */
export class Heartbeat {
  readonly #facts: NodeFacts;
  readonly #probing: Probing;
  readonly #backoff: Backoff;
  #underWay: Promise<void> | undefined;
  #cancelTimer: (() => void) | undefined;
  #closed = false;

  constructor(facts: NodeFacts, probing: Probing) {
    this.#facts = facts;
    this.#probing = probing;
    const { random } = facts.runtime;
    this.#backoff = new Backoff({ minDelayMs: 100, maxDelayMs: 1000, random });
  }

  /** Asks for the node's state now, or joins a probe that is under way. */
  now(): Promise<void> {
    const { failure, probedAtMs, runtime } = this.#facts;
    const justFailed = failure && runtime.monotonicMs() < probedAtMs + MIN_PROBE_GAP_MS;
    if (!justFailed && !this.#closed) this.#underWay ??= this.#probe();
    return this.#underWay ?? Promise.resolve();
  }

  after(delayMs = MIN_PROBE_GAP_MS): void {
    if (this.#closed || this.#underWay) return;
    this.#cancelTimer?.();
    this.#cancelTimer = this.#facts.runtime.after(delayMs, () => {
      this.#underWay ??= this.#probe();
    });
  }

  close(): void {
    this.#closed = true;
    this.#cancelTimer?.();
  }

  async #probe(): Promise<void> {
    const [facts, { describe, onFailure, onProbed }] = [this.#facts, this.#probing];
    const { runtime, instances } = facts;
    this.#cancelTimer?.();
    const [before, askedAtMs] = [facts.state?.instance, runtime.monotonicMs()];
    // Two at once take two connections, which a balancer may have given to two copies.
    if (isInDoubt(facts))
      void describe().then((second) => {
        if ("answer" in second)
          instances.meet(second.answer.instance, askedAtMs, runtime.monotonicMs());
      });
    const result = await describe();
    facts.probedAtMs = runtime.monotonicMs();
    // An answer that lay unread through a pause has a stale clock reading.
    const paused = "answer" in result ? result.stale : result.failed === "stalled";
    if (!paused) {
      facts.askedAtMs = askedAtMs;
      if ("answer" in result) {
        instances.meet(result.answer.instance, askedAtMs, facts.probedAtMs);
        facts.markUp(result);
        this.#backoff.succeed();
      } else {
        onFailure(result);
        this.#backoff.fail();
      }
      if (!this.#closed) await onProbed();
    }
    this.#underWay = undefined;
    if (facts.silent || paused) this.after(0);
    else if (facts.failure) this.after(this.#backoff.delayMs());
    // A new instance has not looked at the receipts yet.
    else if (facts.state?.instance !== before && !facts.alternates) this.after(0);
    else this.after(isInDoubt(facts) ? DOUBT_HEARTBEAT_MS : HEARTBEAT_MS);
  }
}

function isInDoubt({ liveState, alternates }: NodeFacts): boolean {
  return alternates || (liveState?.enrollment?.confirmed === false && !liveState.enrollment.fenced);
}
