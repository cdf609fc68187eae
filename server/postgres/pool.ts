import {
  clearInterval,
  clearTimeout,
  performance,
  setInterval,
  setTimeout,
} from "../../client/common/real-time.js";
import { NO_ANSWER, Silence, SILENCE_MS } from "../core/cluster/endpoint.js";
import { CONNECT_MS, type ConnectionConfig, PgConnection } from "./connection.js";

const MAX_CONNECTIONS = 12;
/** Kept open, so that a reservation, its witness and a heartbeat need not connect first. */
const WARM_CONNECTIONS = 3;
/** Those beyond are closed once no statement has had to wait for this long. */
const SHRINK_AFTER_MS = 10_000;
/** Silence is counted in checks, so that a pause of this process is never taken for it. */
const CHECKS_OF_SILENCE = 5;

interface Waiter {
  resolve(connection: PgConnection): void;
  reject(error: unknown): void;
}

/**
 * A server's connections to one node. In pg's own pool a statement waits for the connection that was
 * opened for it, which takes seconds from far away. Here it takes the first that is free.
 */
export class ConnectionPool {
  readonly #configOf: () => ConnectionConfig;
  readonly #all = new Set<PgConnection>();
  /** Used in turn, so that heartbeats keep each of them alive. */
  readonly #idle = new Set<PgConnection>();
  readonly #busy = new Set<PgConnection>();
  /** Being opened, and not yet found silent. */
  readonly #opening = new Set<PgConnection>();
  readonly #waiters: Waiter[] = [];
  #waitedAtMs = -Infinity;
  #reachable = false;
  #watchdog: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(configOf: () => ConnectionConfig) {
    this.#configOf = configOf;
  }

  /** Rejects with `Silence` if the node sends nothing for a second while this waits. */
  acquire(): Promise<PgConnection> {
    return new Promise((resolve, reject) => {
      if (this.#closed) throw new Error("its connections have been closed");
      this.#waiters.push({ resolve, reject });
      const [idle] = this.#idle;
      if (idle) {
        this.#offer(idle);
      } else {
        this.#waitedAtMs = performance.now();
        this.#watchdog ??= this.#watchForSilence();
      }
      this.#grow();
    });
  }

  release(connection: PgConnection): void {
    const reusable = this.#busy.delete(connection) && !connection.socket.destroyed;
    if (reusable && !this.#isSpare()) this.#offer(connection);
    else this.#forget(connection);
  }

  /**
   * Ends its statement, and never uses the connection again: the cancel could strike the next one. It
   * counts against the limit until its backend is known to be free, or a connection's time is up.
   */
  giveUp(connection: PgConnection): void {
    this.#busy.delete(connection);
    connection.cancel();
    this.closeIdle();
    const timer = setTimeout(() => connection.close(), CONNECT_MS).unref();
    connection.socket.once("close", () => clearTimeout(timer));
  }

  /** What broke one connection has likely broken those that were not in use to notice. */
  closeIdle(): void {
    for (const connection of this.#idle) connection.close();
    this.#idle.clear();
  }

  close(): void {
    this.#closed = true;
    this.#failWaiters(new Error("its connections have been closed"));
    for (const connection of this.#all) connection.close();
  }

  #isSpare(): boolean {
    return (
      this.#idle.size >= WARM_CONNECTIONS && performance.now() - this.#waitedAtMs > SHRINK_AFTER_MS
    );
  }

  #offer(connection: PgConnection): void {
    const waiter = this.#waiters.shift();
    if (this.#waiters.length === 0) this.#stopWatching();
    if (!waiter) {
      this.#idle.add(connection);
      return;
    }
    this.#idle.delete(connection);
    this.#busy.add(connection);
    waiter.resolve(connection);
  }

  #grow(): void {
    const cold = this.#reachable ? WARM_CONNECTIONS - this.#idle.size - this.#busy.size : 0;
    const wanted = Math.max(cold, this.#waiters.length) - this.#opening.size;
    const allowed = this.#closed ? 0 : MAX_CONNECTIONS - this.#all.size;
    for (let count = Math.min(wanted, allowed); count > 0; count--) void this.#open();
  }

  async #open(): Promise<void> {
    let connection: PgConnection | undefined;
    try {
      const opened = (connection = new PgConnection(this.#configOf()));
      this.#all.add(opened);
      this.#opening.add(opened);
      await opened.connect();
      this.#opening.delete(opened);
      opened.socket.once("close", () => this.#forget(opened));
      opened.client.once("error", () => this.#forget(opened));
      this.#reachable = true;
      this.#offer(opened);
      this.#grow();
    } catch (error) {
      const awaited = !connection || this.#opening.delete(connection);
      if (connection) this.#all.delete(connection);
      connection?.close();
      this.#reachable = false;
      // A node at its limit of connections still serves through those that it has.
      if (awaited && this.#busy.size === 0) this.#failWaiters(error);
    }
  }

  #forget(connection: PgConnection): void {
    for (const set of [this.#all, this.#idle, this.#busy]) set.delete(connection);
    connection.close();
    if (this.#waiters.length > 0) this.#grow();
  }

  #watchForSilence(): NodeJS.Timeout {
    const progress = () =>
      [...this.#all].reduce(
        (sum, { socket }) => sum + (socket.connecting ? 0 : 1 + socket.bytesRead),
        0,
      );
    let [seen, quietChecks] = [progress(), 0];
    return setInterval(
      () => {
        const now = progress();
        quietChecks = now > seen ? 0 : quietChecks + 1;
        seen = now;
        if (quietChecks < CHECKS_OF_SILENCE) return;
        // They may open yet, but the next statement does not count on it.
        this.#opening.clear();
        this.#reachable = false;
        this.#failWaiters(new Silence(NO_ANSWER));
      },
      (1.1 * SILENCE_MS) / CHECKS_OF_SILENCE,
    );
  }

  #stopWatching(): void {
    clearInterval(this.#watchdog);
    this.#watchdog = undefined;
  }

  #failWaiters(error: unknown): void {
    this.#stopWatching();
    for (const waiter of this.#waiters.splice(0)) waiter.reject(error);
  }
}
