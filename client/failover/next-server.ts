import { Code } from "../common/reasons.js";
import type { Attempt, Attempts } from "./attempts.js";
import type { Link } from "./link.js";
import { isGone } from "./refusals.js";
import type { ServerPicker } from "./server-picker.js";

/** While a request hangs on a silent server, one that failed this long ago gets another chance. */
const FORGIVE_AFTER_MS = 1000;
/** A costly request's only address may stay well while the server behind it is frozen. */
const COSTLY_SILENCE_MS = 2000;
/** An address that has answered this lately has a live server. A refusal after this long is final. */
const LATELY_MS = 1000;
/** How often one request goes to the same address again. */
const MAX_RETRIES_AFTER_LOSS = 12;
const MAX_RETRIES_AFTER_REFUSAL = 3;
const MAX_HEDGES = 10;

/**
 * Where a request goes when its first server has not answered it. With no other address left, that is
 * the same one again, since behind a balancer one address is many servers: one that balances calls
 * needs a new stream, and one that balances TCP a new connection.
 */
export class NextServer {
  readonly #picker: ServerPicker;
  readonly #attempts: Attempts;
  /** Of repeats at the same address: their counts, and what they took from the budget. */
  #retries = 0;
  #hedges = 0;
  #spent = 0;

  constructor(picker: ServerPicker, attempts: Attempts) {
    this.#picker = picker;
    this.#attempts = attempts;
  }

  /** Another address, or else the same one again, or else a fallback. */
  afterFailure(nowMs: number): Link | undefined {
    const untried = (fallback: boolean) => {
      const isRuledOut = (link: Link) => link.fallback !== fallback || this.#hasHadItsTurn(link);
      const link = this.#picker.pick(nowMs, isRuledOut);
      return link && this.#mayMoveTo(link, nowMs) ? link : undefined;
    };
    return untried(false) ?? this.#retrySame(nowMs) ?? untried(true);
  }

  /** Another address, or else the same one again. Call it again in `picker.hedgeStepMs`. */
  afterSilence(nowMs: number, costly: boolean): Link | undefined {
    const picker = this.#picker;
    const { list, budget } = picker.failover;
    const pending = this.#attempts.pending();
    const allSilent = pending.every(({ link }) => link.silent);
    if (costly && !allSilent) {
      const isLong = pending.every((one) => nowMs - one.silentSinceMs >= COSTLY_SILENCE_MS);
      if (!isLong || list.preferred.length > 1) return undefined;
    }
    const next = picker.pick(nowMs, (link) => !this.#isWorthAsking(link, nowMs));
    // A silent server does no work, so asking another in its place adds no load.
    const movesLoad = next && allSilent && picker.isPromising(next, nowMs);
    if (next && (movesLoad || budget.trySpend(nowMs))) return next;
    return this.#hedgeSame(nowMs);
  }

  /** A repeat that wins met another server, so it added no load, and the budget gets it back. */
  won(attempt: Attempt): void {
    if (attempt.repeat) this.#picker.failover.budget.refund(this.#spent);
  }

  /** Whether one server has refused firmly, and only silent ones have not failed. */
  isHopeless(): boolean {
    const isOut = (link: Link) =>
      link.silent || this.#attempts.latestOn(link)?.failure?.excused === false;
    const { preferred, links } = this.#picker.failover.list;
    const inUse = this.#attempts.all.some(({ link }) => link.fallback) ? links : preferred;
    return this.#attempts.hasFirmRefusal() && inUse.every(isOut);
  }

  /**
   * Going to a server in good standing only moves load, as the one that failed is now avoided. Going
   * to one that has been failing too adds load, and comes out of the budget. A firm refusal is no
   * sign of overload, and must not stand for lack of budget while another server could serve.
   */
  #mayMoveTo(link: Link, nowMs: number): boolean {
    return (
      this.#picker.isPromising(link, nowMs) ||
      (link.healthy && this.#attempts.hasFirmRefusal()) ||
      (!link.down && this.#attempts.latestOn(link)?.failure?.excused === true) ||
      this.#picker.failover.budget.trySpend(nowMs)
    );
  }

  #hasHadItsTurn(link: Link): boolean {
    const attempt = this.#attempts.latestOn(link);
    return attempt !== undefined && !attempt.failure?.excused;
  }

  /** One that was asked before must be healthy, and its attempt long failed or on a lost channel. */
  #isWorthAsking(link: Link, nowMs: number): boolean {
    const attempt = this.#attempts.latestOn(link);
    if (!attempt) return !link.stranger;
    if (!link.healthy) return false;
    const { failure, channel } = attempt;
    return failure ? nowMs - failure.atMs >= FORGIVE_AFTER_MS : !link.isOn(channel);
  }

  /** The link to ask again after a failure, made ready for that. */
  #retrySame(nowMs: number): Link | undefined {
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
   * The link to ask again while it is silent. It waits until something else at the address shows life,
   * and then one step more: a lone server that had only paused answers by then.
   */
  #hedgeSame(nowMs: number): Link | undefined {
    if (this.#hedges >= MAX_HEDGES) return undefined;
    for (const attempt of this.#attempts.latest()) {
      const { link, channel, failure, silentSinceMs } = attempt;
      if (failure) continue;
      if (!attempt.overtaken) {
        attempt.overtaken = link.showsLife(silentSinceMs, nowMs, this.#picker.hedgeStepMs);
      } else if (!link.isOn(channel) || this.#spend(nowMs)) {
        this.#hedges++;
        link.useSpare();
        return link;
      }
    }
    return undefined;
  }

  #isWorthRetrying({ link, failure }: Attempt, nowMs: number): boolean {
    if (!failure) return false;
    const { error } = failure;
    const isLone = !link.fallback && this.#picker.failover.list.preferred.length === 1;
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
    if (!this.#picker.failover.budget.trySpend(nowMs)) return false;
    this.#spent++;
    return true;
  }
}
