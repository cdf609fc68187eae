import type { Client as Channel } from "@grpc/grpc-js";
import { TicketdError } from "../common/errors.js";
import { Code } from "../common/reasons.js";
import type { ServerPicker } from "./server-picker.js";
import type { Connection } from "./connection.js";
import { isCallersOwn } from "../grpc/status.js";

/** While a request hangs on a silent server, one that failed this long ago gets another chance. */
const FORGIVE_AFTER_MS = 1000;

/**
 * Why a failure may say nothing of the server. "stale": the stream was open before, and may have been
 * dead for a while. "bystander": the stream ended on account of another request.
 */
type Doubt = "stale" | "bystander";

export interface Reply<T> {
  succeed(value: T): void;
  fail(error: TicketdError, doubt?: Doubt): void;
}

export interface Request<T> {
  /** Sends it to one server, and replies later, once. Returns a function that cancels. */
  send(server: Connection, channel: Channel, reply: Reply<T>): () => void;
  /** False once every caller has left. */
  isWanted(): boolean;
  succeed(value: T): void;
  fail(error: TicketdError): void;
}

interface Attempt {
  readonly server: Connection;
  readonly channel: Channel;
  readonly startedMs: number;
  cancel?: () => void;
  failure?: { error: TicketdError; atMs: number; excused: boolean };
}

/**
 * Gets one answer from the servers. It moves on when one fails, and asks a further one when those
 * asked stay silent: an ID too many is only a gap.
 */
export class HedgedRequest<T> {
  readonly #picker: ServerPicker;
  readonly #request: Request<T>;
  /** The latest for each server. */
  #attempts: Attempt[] = [];
  #timer: NodeJS.Timeout | undefined;
  #onListChange: (() => void) | undefined;
  #over = false;

  constructor(picker: ServerPicker, request: Request<T>) {
    this.#picker = picker;
    this.#request = request;
  }

  start(): void {
    const { list, budget, hedgeAfterMs } = this.#picker;
    const nowMs = performance.now();
    budget.earn();
    list.upkeep(nowMs);
    this.#timer = setTimeout(() => this.#hedge(), hedgeAfterMs);
    this.#moveOn(nowMs);
  }

  /** Ends it without a word to the request. */
  cancel(): void {
    this.#over = true;
    clearTimeout(this.#timer);
    if (this.#onListChange) this.#picker.list.listeners.delete(this.#onListChange);
    for (const attempt of this.#attempts) attempt.cancel?.();
  }

  /** What has happened at each server so far. */
  describe(): string {
    const picker = this.#picker;
    const servers = new Set([...this.#attempts.map((a) => a.server), ...picker.list.servers]);
    const lines = [...servers].map((server) => {
      const attempt = this.#attemptOn(server);
      if (attempt) return `${server.label}: ${attempt.failure?.error.message ?? "silent"}`;
      const before = picker.lastFailureOf(server);
      return `${server.label}: not asked${before ? `, having failed just before (${before})` : ""}`;
    });
    const unresolved = picker.list.unresolved().map(({ label, failure }) => `${label}: ${failure}`);
    return [...lines, ...unresolved].join("; ");
  }

  #attemptOn(server: Connection): Attempt | undefined {
    return this.#attempts.find((attempt) => attempt.server === server);
  }

  #send(server: Connection, startedMs: number): void {
    const earlier = this.#attemptOn(server);
    if (earlier) {
      earlier.cancel?.();
      this.#attempts = this.#attempts.filter((attempt) => attempt !== earlier);
    }
    const attempt: Attempt = { server, channel: server.channel(), startedMs };
    this.#attempts.push(attempt);
    const isCurrent = () => {
      attempt.cancel = undefined;
      return !this.#over && this.#attempts.includes(attempt);
    };
    attempt.cancel = this.#request.send(server, attempt.channel, {
      succeed: (value) => {
        if (!isCurrent()) return;
        const nowMs = performance.now();
        server.succeed(nowMs);
        this.#picker.answered(server, nowMs - startedMs);
        this.cancel();
        this.#request.succeed(value);
      },
      fail: (error, doubt) => {
        if (!isCurrent()) return;
        if (doubt === "bystander") this.#excuse(attempt, error);
        else this.#failed(attempt, error, doubt === "stale" && !earlier);
      },
    });
  }

  #excuse(attempt: Attempt, error: TicketdError): void {
    attempt.failure = { error, atMs: performance.now(), excused: true };
    this.#moveOn(attempt.failure.atMs);
  }

  #failed(attempt: Attempt, error: TicketdError, stale: boolean): void {
    const { server } = attempt;
    const atMs = performance.now();
    const unreachable = error.reason === "NO_SERVER";
    if (!unreachable) server.heardAtMs = atMs;
    if (isCallersOwn(error)) {
      this.#giveUp(error);
      return;
    }
    // An old stream's end, or a channel that this client replaced, says nothing of the server now.
    const excused = unreachable
      ? stale || !server.isOn(attempt.channel)
      : error.reason === "STREAM_EXPIRED" && stale;
    attempt.failure = { error, atMs, excused };
    if (excused) {
      // Nothing to remember.
    } else if (unreachable || error.reason === "DRAINING") {
      server.fail(error.message);
    } else {
      this.#picker.shun(server, error.message, atMs);
    }
    this.#moveOn(atMs);
  }

  /**
   * Going to a server in good standing only moves load, as the one that failed is now avoided.
   * Going to one that has been failing too adds load, and comes out of the budget.
   */
  #moveOn(nowMs: number): void {
    const picker = this.#picker;
    const first = this.#attempts.length === 0;
    if (!first && !this.#request.isWanted()) {
      this.#giveUp();
      return;
    }
    const server = first
      ? picker.pick(nowMs)
      : picker.pick(nowMs, (s) => {
          const attempt = this.#attemptOn(s);
          return attempt !== undefined && !attempt.failure?.excused;
        });
    if (server && (first || picker.isPromising(server, nowMs) || picker.budget.trySpend(nowMs))) {
      this.#send(server, nowMs);
    } else if (this.#attempts.some((attempt) => !attempt.failure)) {
      // One of those asked may answer yet.
    } else if (picker.list.resolving) {
      const listener = (this.#onListChange ??= () => {
        picker.list.listeners.delete(listener);
        this.#moveOn(performance.now());
      });
      picker.list.listeners.add(listener);
    } else {
      this.#giveUp();
    }
  }

  #hedge(): void {
    const picker = this.#picker;
    const nowMs = performance.now();
    const pending = this.#attempts.filter((attempt) => !attempt.failure);
    for (const { server, channel, startedMs } of pending) {
      const quiet = server.heardAtMs < startedMs && nowMs - startedMs > picker.hedgeAfterMs / 2;
      if (quiet && server.isOn(channel)) server.fail("silent");
    }
    if (!this.#request.isWanted()) {
      this.#giveUp();
      return;
    }
    this.#timer?.refresh();
    picker.list.upkeep(nowMs);
    const server = picker.pick(nowMs, (s) => {
      const attempt = this.#attemptOn(s);
      if (!attempt) return false;
      const { failure, channel } = attempt;
      return !s.healthy || (failure ? nowMs - failure.atMs < FORGIVE_AFTER_MS : s.isOn(channel));
    });
    if (!server) return;
    const moves = picker.isPromising(server, nowMs) && pending.every((a) => a.server.silent);
    if (moves || picker.budget.trySpend(nowMs)) this.#send(server, nowMs);
  }

  #giveUp(own?: TicketdError): void {
    const error = own ?? this.#summary();
    this.cancel();
    this.#request.fail(error);
  }

  /** A server's own reason says more than a failure to reach another. */
  #summary(): TicketdError {
    const errors = this.#attempts.flatMap(({ failure }) => failure?.error ?? []);
    const answered = errors.findLast((error) => error.reason !== "NO_SERVER");
    return new TicketdError(
      answered?.reason ?? "NO_SERVER",
      `no server could serve the call: ${this.describe()}`,
      { code: answered?.code ?? Code.UNAVAILABLE, cause: answered ?? errors.at(-1) },
    );
  }
}
