import type { TicketdError } from "../common/errors.js";
import { type Attempt, describeAttempts, errorOfAttempts, hasFirmRefusal } from "./attempts.js";
import type { Cancel, Channel, Reply } from "./channel.js";
import { namesNoCluster } from "./cluster-guard.js";
import type { Link } from "./link.js";
import { isCallersOwn, isUnreachable } from "./refusals.js";
import type { Timer } from "./platform.js";
import type { Failover, ServerPicker } from "./server-picker.js";

/** While a request hangs on a silent server, one that failed this long ago gets another chance. */
const FORGIVE_AFTER_MS = 1000;

export interface Request<T> {
  /** A second answer would waste much, so a server must be silent, not just slow, to be passed by. */
  readonly costly?: boolean;
  /** Sends it to one server. */
  readonly send: (link: Link, channel: Channel, reply: Reply<T>) => Cancel;
  /** False once every caller has left. */
  isWanted(): boolean;
  succeed(value: T): void;
  fail(error: TicketdError): void;
}

/**
 * Gets one answer from the servers. It moves on when one fails, and asks a further one when those
 * asked stay silent: an ID too many is only a gap.
 */
export class HedgedRequest<T> {
  readonly #failover: Failover;
  readonly #picker: ServerPicker;
  readonly #request: Request<T>;
  /** The latest for each server. */
  #attempts: Attempt[] = [];
  #hedgeTimer: Timer | undefined;
  #onListChange: (() => void) | undefined;
  #over = false;

  constructor(picker: ServerPicker, request: Request<T>) {
    this.#failover = picker.failover;
    this.#picker = picker;
    this.#request = request;
  }

  start(): void {
    const { platform, list, budget } = this.#failover;
    const nowMs = platform.nowMs();
    list.openRequests++;
    budget.earn();
    list.startDueChecks(nowMs);
    this.#setHedgeTimer();
    this.#moveOn(nowMs);
  }

  /** Ends it without a word to the request. */
  cancel(): void {
    if (this.#over) return;
    this.#over = true;
    this.#failover.list.openRequests--;
    this.#hedgeTimer?.cancel();
    if (this.#onListChange) this.#failover.list.listeners.delete(this.#onListChange);
    for (const attempt of this.#attempts) attempt.cancel?.();
  }

  /** What has happened at each server so far. */
  describe(): string {
    return describeAttempts(this.#attempts, this.#picker);
  }

  /** The error so far, if a server has refused firmly: it tells more than a timeout would. */
  firmRefusal(): TicketdError | undefined {
    const attempts = this.#attempts;
    return hasFirmRefusal(attempts) ? errorOfAttempts(attempts, this.#picker) : undefined;
  }

  #attemptOn(link: Link): Attempt | undefined {
    return this.#attempts.find((attempt) => attempt.link === link);
  }

  #send(link: Link, startedMs: number): void {
    const earlier = this.#attemptOn(link);
    if (earlier) {
      earlier.cancel?.();
      this.#attempts = this.#attempts.filter((attempt) => attempt !== earlier);
    }
    const attempt: Attempt = { link, channel: link.channel(), startedMs };
    this.#attempts.push(attempt);
    attempt.cancel = this.#request.send(link, attempt.channel, {
      succeed: (value, clusterId) => {
        attempt.cancel = undefined;
        if (this.#awaits(attempt)) this.#succeeded(attempt, value, clusterId);
      },
      fail: (error, clusterId, doubt) => {
        attempt.cancel = undefined;
        if (!this.#awaits(attempt)) return;
        if (doubt === "bystander") this.#excuse(attempt, error);
        // A server gets the benefit of that doubt only once.
        else this.#failed(attempt, error, { clusterId, stale: doubt === "stale" && !earlier });
      },
    });
  }

  #awaits(attempt: Attempt): boolean {
    return !this.#over && this.#attempts.includes(attempt);
  }

  #succeeded(attempt: Attempt, value: T, clusterId: string | undefined): void {
    const { link, channel, startedMs } = attempt;
    const { platform, list } = this.#failover;
    const nowMs = platform.nowMs();
    link.heard(channel, startedMs, nowMs);
    link.succeed();
    list.guard.heard(link, clusterId);
    const objection = clusterId ? list.guard.objectionTo(link) : namesNoCluster();
    if (objection) {
      this.#picker.shun(link, objection.message, nowMs);
      this.#blame(attempt, objection);
      return;
    }
    this.#picker.answered(link, nowMs - startedMs);
    this.cancel();
    this.#request.succeed(value);
  }

  #excuse(attempt: Attempt, error: TicketdError): void {
    attempt.failure = { error, atMs: this.#failover.platform.nowMs(), excused: true };
    this.#moveOn(attempt.failure.atMs);
  }

  #blame(attempt: Attempt, error: TicketdError): void {
    attempt.failure = { error, atMs: this.#failover.platform.nowMs(), excused: false };
    this.#moveOn(attempt.failure.atMs);
  }

  #failed(
    attempt: Attempt,
    error: TicketdError,
    { clusterId, stale }: { clusterId: string | undefined; stale: boolean },
  ): void {
    const { link, channel, startedMs } = attempt;
    // An old stream's end, or a channel that this client replaced, says nothing of the server now.
    if (isUnreachable(error)) {
      if (stale || !link.isOn(channel)) {
        this.#excuse(attempt, error);
      } else {
        link.fail(error.message);
        this.#blame(attempt, error);
      }
      return;
    }
    const { platform, list } = this.#failover;
    const nowMs = platform.nowMs();
    link.heard(channel, startedMs, nowMs);
    list.guard.heard(link, clusterId);
    // What a stranger says of a name or a token holds only in its own cluster.
    const objection = list.guard.objectionTo(link);
    if (objection) {
      this.#blame(attempt, objection);
    } else if (isCallersOwn(error)) {
      this.#giveUp(error);
    } else if (error.reason === "STREAM_EXPIRED" && stale) {
      this.#excuse(attempt, error);
    } else {
      if (error.reason === "DRAINING") link.fail(error.message);
      else this.#picker.shun(link, error.message, nowMs);
      this.#blame(attempt, error);
    }
  }

  #moveOn(nowMs: number): void {
    const { list } = this.#failover;
    const first = this.#attempts.length === 0;
    if (list.guard.awaitsRollCall()) {
      this.#moveOnAtListChange();
      return;
    }
    if (list.guard.mix || (!first && this.#isHopeless())) {
      this.#giveUp(list.guard.mix);
      return;
    }
    const next = this.#picker.pick(nowMs, first ? undefined : (one) => this.#hasHadItsTurn(one));
    if (next && (first || this.#mayMoveTo(next, nowMs))) {
      this.#send(next, nowMs);
    } else if (this.#attempts.some((attempt) => !attempt.failure)) {
      // One of those asked may answer yet.
    } else if (list.resolving) {
      this.#moveOnAtListChange();
    } else {
      this.#giveUp();
    }
  }

  /**
   * Going to a server in good standing only moves load, as the one that failed is now avoided. Going
   * to one that has been failing too adds load, and comes out of the budget. A firm refusal is no
   * sign of overload, and must not stand for lack of budget while another server could serve.
   */
  #mayMoveTo(link: Link, nowMs: number): boolean {
    return (
      this.#picker.isPromising(link, nowMs) ||
      (link.healthy && hasFirmRefusal(this.#attempts)) ||
      this.#failover.budget.trySpend(nowMs)
    );
  }

  /** The callers have left, or one server has refused firmly and only silent ones have not failed. */
  #isHopeless(): boolean {
    if (!this.#request.isWanted()) return true;
    const isOut = (link: Link) => link.silent || this.#attemptOn(link)?.failure?.excused === false;
    return hasFirmRefusal(this.#attempts) && this.#failover.list.links.every(isOut);
  }

  #hasHadItsTurn(link: Link): boolean {
    const attempt = this.#attemptOn(link);
    return attempt !== undefined && !attempt.failure?.excused;
  }

  #moveOnAtListChange(): void {
    const { platform, list } = this.#failover;
    const listener = (this.#onListChange ??= () => {
      list.listeners.delete(listener);
      if (this.#over) return;
      // The wait was no server's silence.
      this.#hedgeTimer?.cancel();
      this.#setHedgeTimer();
      this.#moveOn(platform.nowMs());
    });
    list.listeners.add(listener);
  }

  #setHedgeTimer(): void {
    this.#hedgeTimer = this.#failover.platform.after(this.#picker.hedgeAfterMs, () =>
      this.#hedge(),
    );
  }

  #hedge(): void {
    const { platform, list, budget } = this.#failover;
    const picker = this.#picker;
    const nowMs = platform.nowMs();
    const pending = this.#attempts.filter((attempt) => !attempt.failure);
    for (const { link, channel, startedMs } of pending) {
      const hadTime = nowMs - startedMs > picker.hedgeAfterMs / 2;
      const unheard = link.heardAtMs <= startedMs;
      if (hadTime && unheard && link.isOn(channel)) link.fail("silent");
    }
    if (this.#isHopeless()) {
      this.#giveUp();
      return;
    }
    this.#setHedgeTimer();
    list.startDueChecks(nowMs);
    if (list.guard.awaitsRollCall() || list.guard.mix) return;
    const allSilent = pending.every(({ link }) => link.silent);
    if (this.#request.costly && !allSilent) return;
    const next = picker.pick(nowMs, (other) => !this.#isWorthAsking(other, nowMs));
    if (!next) return;
    // A silent server does no work, so asking another in its place adds no load.
    const movesLoad = allSilent && picker.isPromising(next, nowMs);
    if (movesLoad || budget.trySpend(nowMs)) this.#send(next, nowMs);
  }

  /** One that was asked before must be healthy, and its attempt long failed or on a lost channel. */
  #isWorthAsking(link: Link, nowMs: number): boolean {
    const attempt = this.#attemptOn(link);
    if (!attempt) return !link.stranger;
    if (!link.healthy) return false;
    const { failure, channel } = attempt;
    return failure ? nowMs - failure.atMs >= FORGIVE_AFTER_MS : !link.isOn(channel);
  }

  #giveUp(error = errorOfAttempts(this.#attempts, this.#picker)): void {
    this.cancel();
    this.#request.fail(error);
  }
}
