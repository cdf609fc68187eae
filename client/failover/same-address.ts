import { Code } from "../common/reasons.js";
import type { Attempt, Attempts } from "./attempts.js";
import type { Failover } from "./failover.js";
import type { Link } from "./link.js";
import { isGone } from "./refusals.js";

const MAX_RETRIES_AFTER_LOSS = 12;
const MAX_RETRIES_AFTER_REFUSAL = 3;
const MAX_HEDGES = 10;
/** An address that has answered this lately has a live server. A refusal after this long is final. */
const LATELY_MS = 1000;

/**
 * When one request goes to an address again, no other being left. Behind a balancer one address is
 * many servers: one that balances calls needs a new stream, and one that balances TCP a new connection.
 */
export class SameAddress {
  readonly #failover: Failover;
  readonly #attempts: Attempts;
  #retries = 0;
  #hedges = 0;
  #spent = 0;

  constructor(failover: Failover, attempts: Attempts) {
    this.#failover = failover;
    this.#attempts = attempts;
  }

  /** The link to ask again after a failure, made ready for that. */
  retry(nowMs: number): Link | undefined {
    const latest = this.#attempts.latest();
    if (latest.some(({ failure }) => !failure)) return undefined;
    const attempt = latest.find((one) => this.#isWorthRetrying(one, nowMs));
    if (attempt && (this.#onlyMovesLoad(attempt, nowMs) || this.#spend(nowMs))) {
      // A new stream is tried first, since a new connection moves every other stream too.
      if (this.#retries++ > 0) attempt.link.hangUp(attempt.channel);
      return attempt.link;
    }
    for (const { link, failure } of latest) {
      if (failure && isGone(failure.error) && !link.healthy) link.down = true;
    }
    return undefined;
  }

  /**
   * The link to ask again while it is silent. Call it every `stepMs`. It waits until something else at
   * the address shows life, and then one step more: a lone server that had only paused answers by then.
   */
  hedge(nowMs: number, stepMs: number): Link | undefined {
    if (this.#hedges >= MAX_HEDGES) return undefined;
    for (const attempt of this.#attempts.latest()) {
      const { link, channel, failure, silentSinceMs } = attempt;
      if (failure) continue;
      if (!attempt.overtaken) {
        attempt.overtaken = link.showsLife(silentSinceMs, nowMs, stepMs);
      } else if (!link.isOn(channel) || this.#spend(nowMs)) {
        this.#hedges++;
        link.useSpare();
        return link;
      }
    }
    return undefined;
  }

  /** A repeat that wins met another server, so it added no load, and the budget gets it back. */
  won(attempt: Attempt): void {
    if (attempt.repeat) this.#failover.budget.refund(this.#spent);
  }

  #isWorthRetrying({ link, failure }: Attempt, nowMs: number): boolean {
    if (!failure) return false;
    const { error } = failure;
    const isLone = !link.fallback && this.#failover.list.preferred.length === 1;
    if (isGone(error)) {
      const mayLive = isLone || !link.down || nowMs - link.heardAtMs < LATELY_MS;
      return mayLive && this.#retries < MAX_RETRIES_AFTER_LOSS;
    }
    // A balancer that mixes two clusters is a mistake to be seen, not to be got around.
    if (error.reason === "WRONG_CLUSTER") return false;
    if (error.code !== Code.UNAVAILABLE && error.code !== Code.UNIMPLEMENTED) return false;
    const isYoung = nowMs - this.#attempts.startedMs < LATELY_MS;
    return isLone && isYoung && this.#retries < MAX_RETRIES_AFTER_REFUSAL;
  }

  /** A server that has gone does no work. When it goes, every request that it had must move. */
  #onlyMovesLoad({ link, failure }: Attempt, nowMs: number): boolean {
    const wasServing = !link.down || nowMs - link.heardAtMs < LATELY_MS;
    return failure !== undefined && isGone(failure.error) && wasServing;
  }

  #spend(nowMs: number): boolean {
    if (!this.#failover.budget.trySpend(nowMs)) return false;
    this.#spent++;
    return true;
  }
}
