import type { Connection } from "./connection.js";
import { rendezvousOrder } from "./rendezvous.js";
import type { RetryBudget } from "./retry-budget.js";
import type { Runtime } from "./runtime.js";
import type { ServerList } from "./server-list.js";

/** How long a server that turned a request down is passed over for others of its kind. */
const SHUN_MS = 1000;
const MAX_ADAPTED_HEDGE_MS = 1000;
/** The weight of the latest answer in the moving average of how long answers take. */
const LATEST_WEIGHT = 1 / 8;

/** How likely a server is to serve a request. Higher is better. */
const Rank = { SILENT: 1, FAILING: 2, SHUNNED: 3, PROMISING: 4 } as const;

/** What all the requests of one client share. */
export interface Failover {
  readonly runtime: Runtime;
  readonly list: ServerList;
  readonly budget: RetryBudget;
}

/**
 * Chooses servers for one kind of request, such as one sequence's. A server may be unable to serve
 * one sequence and well otherwise, so that is remembered here and not in its `Connection`.
 */
export class ServerPicker {
  readonly failover: Failover;
  readonly #minHedgeMs: number;
  readonly #refusals = new WeakMap<Connection, { untilMs: number; why: string }>();
  #turn: number;
  #usualMs = 0;
  /** Set once it no longer goes round the servers. `order` is that of the list in `of`. */
  #route: { sequence: string; of: readonly Connection[]; order: Connection[] } | undefined;

  constructor(failover: Failover, minHedgeMs: number) {
    this.failover = failover;
    this.#minHedgeMs = minHedgeMs;
    this.#turn = Math.floor(failover.runtime.random() * 2 ** 20);
  }

  /** Longer where answers usually take long: from far away, or for Snowflake IDs in bulk. */
  get hedgeAfterMs(): number {
    return Math.max(this.#minHedgeMs, Math.min(MAX_ADAPTED_HEDGE_MS, Math.ceil(2 * this.#usualMs)));
  }

  /** From now on it prefers the servers in the order that every client has for this sequence. */
  routeBy(sequence: string): void {
    this.#route ??= { sequence, of: [], order: [] };
  }

  answered(connection: Connection, tookMs: number): void {
    this.#usualMs += (tookMs - this.#usualMs) * LATEST_WEIGHT;
    this.#refusals.delete(connection);
  }

  shun(connection: Connection, why: string, nowMs: number): void {
    this.#refusals.set(connection, { untilMs: nowMs + SHUN_MS, why });
  }

  /** Whether it is healthy, and has not just turned such a request down. */
  isPromising(connection: Connection, nowMs: number): boolean {
    return connection.healthy && nowMs >= (this.#refusals.get(connection)?.untilMs ?? 0);
  }

  lastFailureOf(connection: Connection): string | undefined {
    const objection = this.failover.list.guard.objectionTo(connection);
    if (objection) return objection.message;
    return connection.healthy ? this.#refusals.get(connection)?.why : connection.lastFailure;
  }

  /** Of the servers that are not ruled out, the next in turn among those of the highest rank. */
  pick(nowMs: number, isRuledOut?: (connection: Connection) => boolean): Connection | undefined {
    const connections = this.#inOrder();
    let best: Connection | undefined;
    let bestRank = 0;
    const firstTurn = this.#route ? 0 : this.#turn;
    for (let step = 0; step < connections.length && bestRank < Rank.PROMISING; step++) {
      const at = (firstTurn + step) % connections.length;
      const connection = connections[at];
      if (!connection || isRuledOut?.(connection)) continue;
      const rank = this.#rankOf(connection, nowMs);
      if (rank <= bestRank) continue;
      best = connection;
      bestRank = rank;
      this.#turn = (at + 1) % connections.length;
    }
    return best;
  }

  #inOrder(): readonly Connection[] {
    const { connections } = this.failover.list;
    const route = this.#route;
    if (!route) return connections;
    if (route.of !== connections) {
      route.of = connections;
      route.order = rendezvousOrder(route.sequence, connections);
    }
    return route.order;
  }

  #rankOf(connection: Connection, nowMs: number): number {
    if (this.isPromising(connection, nowMs)) return Rank.PROMISING;
    if (connection.healthy) return Rank.SHUNNED;
    return connection.silent ? Rank.SILENT : Rank.FAILING;
  }
}
