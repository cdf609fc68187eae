import type { RetryBudget } from "./retry-budget.js";
import type { ServerList } from "./server-list.js";
import type { Connection } from "./connection.js";

/** How long a server that turned a request down is passed over for others of its kind. */
const SHUN_MS = 1000;
const MAX_ADAPTED_HEDGE_MS = 1000;

/**
 * Chooses servers for one kind of request, such as one sequence's. A server may be unable to serve
 * one sequence and well otherwise, so that is remembered here and not in its breaker.
 */
export class ServerPicker {
  readonly list: ServerList;
  readonly budget: RetryBudget;
  readonly #minHedgeMs: number;
  readonly #refusals = new WeakMap<Connection, { untilMs: number; why: string }>();
  #turn = Math.floor(Math.random() * 2 ** 20);
  #usualMs = 0;

  constructor(list: ServerList, budget: RetryBudget, minHedgeMs: number) {
    this.list = list;
    this.budget = budget;
    this.#minHedgeMs = minHedgeMs;
  }

  /** Longer where answers usually take long: from far away, or for Snowflake IDs in bulk. */
  get hedgeAfterMs(): number {
    return Math.max(this.#minHedgeMs, Math.min(MAX_ADAPTED_HEDGE_MS, Math.ceil(2 * this.#usualMs)));
  }

  answered(server: Connection, tookMs: number): void {
    this.#usualMs += (tookMs - this.#usualMs) / 8;
    this.#refusals.delete(server);
  }

  shun(server: Connection, why: string, nowMs: number): void {
    this.#refusals.set(server, { untilMs: nowMs + SHUN_MS, why });
  }

  isPromising(server: Connection, nowMs: number): boolean {
    return server.healthy && nowMs >= (this.#refusals.get(server)?.untilMs ?? 0);
  }

  lastFailureOf(server: Connection): string | undefined {
    return server.healthy ? this.#refusals.get(server)?.why : server.lastFailure;
  }

  /** The next in turn that is promising; failing that, one that answers; failing that, any. */
  pick(nowMs: number, isOut?: (server: Connection) => boolean): Connection | undefined {
    const { servers } = this.list;
    let best: Connection | undefined;
    let bestRank = 0;
    let bestAt = 0;
    for (let at = this.#turn; at < this.#turn + servers.length && bestRank < 4; at++) {
      const server = servers[at % servers.length];
      if (!server || isOut?.(server)) continue;
      const rank = this.isPromising(server, nowMs) ? 4 : server.healthy ? 3 : server.silent ? 1 : 2;
      if (rank > bestRank) [best, bestRank, bestAt] = [server, rank, at];
    }
    if (best) this.#turn = (bestAt + 1) % servers.length;
    return best;
  }
}
