import type { Attempt, Attempts } from "./attempts.js";
import type { Link } from "./link.js";
import { SameAddress } from "./same-address.js";
import type { ServerPicker } from "./server-picker.js";

/** While a request hangs on a silent server, one that failed this long ago gets another chance. */
const FORGIVE_AFTER_MS = 1000;
/** A costly request's only address may stay well while the server behind it is frozen. */
const COSTLY_SILENCE_MS = 2000;

/** Where a request goes when its first server has not answered it. Most requests never need one. */
export class NextServer {
  readonly #picker: ServerPicker;
  readonly #attempts: Attempts;
  readonly #sameAddress: SameAddress;

  constructor(picker: ServerPicker, attempts: Attempts) {
    this.#picker = picker;
    this.#attempts = attempts;
    this.#sameAddress = new SameAddress(picker.failover, attempts);
  }

  /** Another address, or else the same one again, or else a fallback. */
  afterFailure(nowMs: number): Link | undefined {
    const untried = (fallback: boolean) => {
      const isRuledOut = (link: Link) => link.fallback !== fallback || this.#hasHadItsTurn(link);
      const link = this.#picker.pick(nowMs, isRuledOut);
      return link && this.#mayMoveTo(link, nowMs) ? link : undefined;
    };
    return untried(false) ?? this.#sameAddress.retry(nowMs) ?? untried(true);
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
    return this.#sameAddress.hedge(nowMs, picker.hedgeStepMs);
  }

  won(attempt: Attempt): void {
    this.#sameAddress.won(attempt);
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
}
