import type { TicketdError } from "../common/errors.js";
import { type Attempt, describeAttempts, errorOfAttempts } from "./attempts.js";
import type { Cancel, Channel, Reply } from "./channel.js";
import type { Connection } from "./connection.js";
import { isCallersOwn } from "./refusals.js";
import type { Timer } from "./runtime.js";
import type { Failover, ServerPicker } from "./server-picker.js";

/** While a request hangs on a silent server, one that failed this long ago gets another chance. */
const FORGIVE_AFTER_MS = 1000;

export interface Request<T> {
  /** Sends it to one server. */
  send(connection: Connection, channel: Channel, reply: Reply<T>): Cancel;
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
    budget.earn();
    list.startDueChecks(nowMs);
    this.#setHedgeTimer();
    this.#moveOn(nowMs);
  }

  /** Ends it without a word to the request. */
  cancel(): void {
    this.#over = true;
    this.#hedgeTimer?.cancel();
    if (this.#onListChange) this.#failover.list.listeners.delete(this.#onListChange);
    for (const attempt of this.#attempts) attempt.cancel?.();
  }

  /** What has happened at each server so far. */
  describe(): string {
    return describeAttempts(this.#attempts, this.#picker);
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
      succeed: (value) => {
        attempt.cancel = undefined;
        if (this.#awaits(attempt)) this.#succeeded(attempt, value);
      },
      fail: (error, doubt) => {
        attempt.cancel = undefined;
        if (!this.#awaits(attempt)) return;
        if (doubt === "bystander") this.#excuse(attempt, error);
        // A server gets the benefit of that doubt only once.
        else this.#failed(attempt, error, doubt === "stale" && !earlier);
      },
    });
  }

  #awaits(attempt: Attempt): boolean {
    return !this.#over && this.#attempts.includes(attempt);
  }

  #succeeded({ connection, startedMs }: Attempt, value: T): void {
    const nowMs = this.#failover.runtime.nowMs();
    connection.succeed(nowMs);
    this.#picker.answered(connection, nowMs - startedMs);
    this.cancel();
    this.#request.succeed(value);
  }

  #excuse(attempt: Attempt, error: TicketdError): void {
    attempt.failure = { error, atMs: this.#failover.runtime.nowMs(), excused: true };
    this.#moveOn(attempt.failure.atMs);
  }

  #failed(attempt: Attempt, error: TicketdError, stale: boolean): void {
    const { connection } = attempt;
    const atMs = this.#failover.runtime.nowMs();
    const unreachable = error.reason === "NO_SERVER";
    if (!unreachable) connection.heardAtMs = atMs;
    if (isCallersOwn(error)) {
      this.#giveUp(error);
      return;
    }
    // An old stream's end, or a channel that this client replaced, says nothing of the server now.
    const excused = unreachable
      ? stale || !connection.isOn(attempt.channel)
      : error.reason === "STREAM_EXPIRED" && stale;
    if (excused) {
      this.#excuse(attempt, error);
      return;
    }
    attempt.failure = { error, atMs, excused };
    if (unreachable || error.reason === "DRAINING") connection.fail(error.message);
    else this.#picker.shun(connection, error.message, atMs);
    this.#moveOn(atMs);
  }

  /**
   * Going to a server in good standing only moves load, as the one that failed is now avoided.
   * Going to one that has been failing too adds load, and comes out of the budget.
   */
  #moveOn(nowMs: number): void {
    const { list, budget } = this.#failover;
    const picker = this.#picker;
    const first = this.#attempts.length === 0;
    if (!first && !this.#request.isWanted()) {
      this.#giveUp();
      return;
    }
    const next = picker.pick(nowMs, first ? undefined : (other) => this.#hasHadItsTurn(other));
    if (next && (first || picker.isPromising(next, nowMs) || budget.trySpend(nowMs))) {
      this.#send(next, nowMs);
    } else if (this.#attempts.some((attempt) => !attempt.failure)) {
      // One of those asked may answer yet.
    } else if (list.resolving) {
      this.#moveOnAtListChange();
    } else {
      this.#giveUp();
    }
  }

  #hasHadItsTurn(connection: Connection): boolean {
    const attempt = this.#attemptOn(connection);
    return attempt !== undefined && !attempt.failure?.excused;
  }

  #moveOnAtListChange(): void {
    const { runtime, list } = this.#failover;
    const listener = (this.#onListChange ??= () => {
      list.listeners.delete(listener);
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
      const unheard = connection.heardAtMs < startedMs;
      if (hadTime && unheard && connection.isOn(channel)) connection.fail("silent");
    }
    if (!this.#request.isWanted()) {
      this.#giveUp();
      return;
    }
    this.#setHedgeTimer();
    list.startDueChecks(nowMs);
    const next = picker.pick(nowMs, (other) => !this.#isWorthAsking(other, nowMs));
    if (!next) return;
    // A silent server does no work, so asking another in its place adds no load.
    const movesLoad =
      picker.isPromising(next, nowMs) && pending.every(({ connection }) => connection.silent);
    if (movesLoad || budget.trySpend(nowMs)) this.#send(next, nowMs);
  }

  /** One that was asked before must be healthy, and its attempt long failed or on a lost channel. */
  #isWorthAsking(connection: Connection, nowMs: number): boolean {
    const attempt = this.#attemptOn(connection);
    if (!attempt) return true;
    if (!connection.healthy) return false;
    const { failure, channel } = attempt;
    return failure ? nowMs - failure.atMs >= FORGIVE_AFTER_MS : !connection.isOn(channel);
  }

  #giveUp(error = errorOfAttempts(this.#attempts, this.#picker)): void {
    this.cancel();
    this.#request.fail(error);
  }
}
