import type { TicketdError } from "../common/errors.js";
import { type Attempt, describeAttempts, errorOfAttempts, hasFirmRefusal } from "./attempts.js";
import type { Cancel, Channel, Reply } from "./channel.js";
import { namesNoCluster } from "./cluster-guard.js";
import type { Connection } from "./connection.js";
import { isCallersOwn, isUnreachable } from "./refusals.js";
import type { Timer } from "./runtime.js";
import type { Failover, ServerPicker } from "./server-picker.js";

/** While a request hangs on a silent server, one that failed this long ago gets another chance. */
const FORGIVE_AFTER_MS = 1000;

export interface Request<T> {
  /** A second answer would waste much, so a server must be silent, not just slow, to be passed by. */
  readonly costly?: boolean;
  /** Sends it to one server. */
  readonly send: (connection: Connection, channel: Channel, reply: Reply<T>) => Cancel;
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
    const { runtime, list, budget } = this.#failover;
    const nowMs = runtime.nowMs();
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

  #attemptOn(connection: Connection): Attempt | undefined {
    return this.#attempts.find((attempt) => attempt.connection === connection);
  }

  #send(connection: Connection, startedMs: number): void {
    const earlier = this.#attemptOn(connection);
    if (earlier) {
      earlier.cancel?.();
      this.#attempts = this.#attempts.filter((attempt) => attempt !== earlier);
    }
    const attempt: Attempt = { connection, channel: connection.channel(), startedMs };
    this.#attempts.push(attempt);
    attempt.cancel = this.#request.send(connection, attempt.channel, {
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
    const { connection, channel, startedMs } = attempt;
    const { runtime, list } = this.#failover;
    const nowMs = runtime.nowMs();
    connection.heard(channel, startedMs, nowMs);
    connection.succeed();
    list.guard.heard(connection, clusterId);
    const objection = clusterId ? list.guard.objectionTo(connection) : namesNoCluster();
    if (objection) {
      this.#picker.shun(connection, objection.message, nowMs);
      this.#blame(attempt, objection);
      return;
    }
    this.#picker.answered(connection, nowMs - startedMs);
    this.cancel();
    this.#request.succeed(value);
  }

  #excuse(attempt: Attempt, error: TicketdError): void {
    attempt.failure = { error, atMs: this.#failover.runtime.nowMs(), excused: true };
    this.#moveOn(attempt.failure.atMs);
  }

  #blame(attempt: Attempt, error: TicketdError): void {
    attempt.failure = { error, atMs: this.#failover.runtime.nowMs(), excused: false };
    this.#moveOn(attempt.failure.atMs);
  }

  #failed(
    attempt: Attempt,
    error: TicketdError,
    { clusterId, stale }: { clusterId: string | undefined; stale: boolean },
  ): void {
    const { connection, channel, startedMs } = attempt;
    // An old stream's end, or a channel that this client replaced, says nothing of the server now.
    if (isUnreachable(error)) {
      if (stale || !connection.isOn(channel)) {
        this.#excuse(attempt, error);
      } else {
        connection.fail(error.message);
        this.#blame(attempt, error);
      }
      return;
    }
    const { runtime, list } = this.#failover;
    const nowMs = runtime.nowMs();
    connection.heard(channel, startedMs, nowMs);
    list.guard.heard(connection, clusterId);
    // What a stranger says of a name or a token holds only in its own cluster.
    const objection = list.guard.objectionTo(connection);
    if (objection) {
      this.#blame(attempt, objection);
    } else if (isCallersOwn(error)) {
      this.#giveUp(error);
    } else if (error.reason === "STREAM_EXPIRED" && stale) {
      this.#excuse(attempt, error);
    } else {
      if (error.reason === "DRAINING") connection.fail(error.message);
      else this.#picker.shun(connection, error.message, nowMs);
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
  #mayMoveTo(connection: Connection, nowMs: number): boolean {
    return (
      this.#picker.isPromising(connection, nowMs) ||
      (connection.healthy && hasFirmRefusal(this.#attempts)) ||
      this.#failover.budget.trySpend(nowMs)
    );
  }

  /** The callers have left, or one server has refused firmly and only silent ones have not failed. */
  #isHopeless(): boolean {
    if (!this.#request.isWanted()) return true;
    const isOut = (connection: Connection) =>
      connection.silent || this.#attemptOn(connection)?.failure?.excused === false;
    return hasFirmRefusal(this.#attempts) && this.#failover.list.connections.every(isOut);
  }

  #hasHadItsTurn(connection: Connection): boolean {
    const attempt = this.#attemptOn(connection);
    return attempt !== undefined && !attempt.failure?.excused;
  }

  #moveOnAtListChange(): void {
    const { runtime, list } = this.#failover;
    const listener = (this.#onListChange ??= () => {
      list.listeners.delete(listener);
      if (this.#over) return;
      // The wait was no server's silence.
      this.#hedgeTimer?.cancel();
      this.#setHedgeTimer();
      this.#moveOn(runtime.nowMs());
    });
    list.listeners.add(listener);
  }

  #setHedgeTimer(): void {
    this.#hedgeTimer = this.#failover.runtime.after(this.#picker.hedgeAfterMs, () => this.#hedge());
  }

  #hedge(): void {
    const { runtime, list, budget } = this.#failover;
    const picker = this.#picker;
    const nowMs = runtime.nowMs();
    const pending = this.#attempts.filter((attempt) => !attempt.failure);
    for (const { connection, channel, startedMs } of pending) {
      const hadTime = nowMs - startedMs > picker.hedgeAfterMs / 2;
      const unheard = connection.heardAtMs <= startedMs;
      if (hadTime && unheard && connection.isOn(channel)) connection.fail("silent");
    }
    if (this.#isHopeless()) {
      this.#giveUp();
      return;
    }
    this.#setHedgeTimer();
    list.startDueChecks(nowMs);
    if (list.guard.awaitsRollCall() || list.guard.mix) return;
    const allSilent = pending.every(({ connection }) => connection.silent);
    if (this.#request.costly && !allSilent) return;
    const next = picker.pick(nowMs, (other) => !this.#isWorthAsking(other, nowMs));
    if (!next) return;
    // A silent server does no work, so asking another in its place adds no load.
    const movesLoad = allSilent && picker.isPromising(next, nowMs);
    if (movesLoad || budget.trySpend(nowMs)) this.#send(next, nowMs);
  }

  /** One that was asked before must be healthy, and its attempt long failed or on a lost channel. */
  #isWorthAsking(connection: Connection, nowMs: number): boolean {
    const attempt = this.#attemptOn(connection);
    if (!attempt) return !connection.stranger;
    if (!connection.healthy) return false;
    const { failure, channel } = attempt;
    return failure ? nowMs - failure.atMs >= FORGIVE_AFTER_MS : !connection.isOn(channel);
  }

  #giveUp(error = errorOfAttempts(this.#attempts, this.#picker)): void {
    this.cancel();
    this.#request.fail(error);
  }
}
