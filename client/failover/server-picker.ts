import type { TicketdError } from "../common/errors.js";
import { Code } from "../common/reasons.js";
import type { Link } from "./link.js";
import type { Platform } from "./platform.js";
import { rendezvousOrder } from "./rendezvous.js";
import type { RetryBudget } from "./retry-budget.js";
import type { ServerList } from "./server-list.js";
import type { StopCount } from "./stop-count.js";

/** How long a server that turned a request down is passed over for others of its kind. */
const SHUN_MS = 1000;
const MIN_HEDGE_STEP_MS = 100;
const MAX_ADAPTED_HEDGE_MS = 1000;
/** The weight of the latest answer in the moving average of how long answers take. */
const LATEST_WEIGHT = 1 / 8;

/** How likely a server is to serve a request. Higher is better. */
const Rank = { SILENT: 1, FAILING: 2, SHUNNED: 3, PROMISING: 4 } as const;

/** What all the requests of one client share. */
export interface Failover {
  readonly platform: Platform;
  readonly list: ServerList;
  readonly budget: RetryBudget;
  readonly stops: StopCount;
}

/**
 * Chooses servers for one kind of request, such as one sequence's. A server may be unable to serve
 * one sequence and well otherwise, so that is remembered here and not in its `Link`.
 */
export class ServerPicker {
  readonly failover: Failover;
  readonly sequence: string | undefined;
  /** Whether the sequence is ordered, once an answer has said. */
  ordered: boolean | undefined;
  readonly #minHedgeMs: number;
  readonly #refusals = new WeakMap<Link, { untilMs: number; error: TicketdError }>();
  #turn: number;
  #usualMs = 0;
  /** Set once it no longer goes round the servers. `order` is that of the list in `of`. */
  #route: { of: readonly Link[]; order: Link[] } | undefined;

  constructor(failover: Failover, minHedgeMs: number, sequence?: string) {
    this.sequence = sequence;
    this.failover = failover;
    this.#minHedgeMs = minHedgeMs;
    this.#turn = Math.floor(failover.platform.random() * 2 ** 20);
  }

  /** Longer where answers usually take long: from far away, or for Snowflake IDs in bulk. */
  get hedgeAfterMs(): number {
    return Math.max(this.#minHedgeMs, Math.min(MAX_ADAPTED_HEDGE_MS, Math.ceil(2 * this.#usualMs)));
  }

  /** How often a request that could not be hedged looks again. */
  get hedgeStepMs(): number {
    return Math.max(this.hedgeAfterMs / 2, Math.min(this.hedgeAfterMs, MIN_HEDGE_STEP_MS));
  }

  /** From now on it prefers the servers in the order that every client has for this sequence. */
  routeBySequence(): void {
    this.#route ??= { of: [], order: [] };
  }

  /** Servers that draw an ordered sequence at once race each other, so it goes to one. */
  learn(ordered: boolean | undefined): void {
    this.ordered = ordered ?? false;
    if (ordered) this.routeBySequence();
  }

  answered(link: Link, tookMs: number): void {
    this.#usualMs += (tookMs - this.#usualMs) * LATEST_WEIGHT;
    this.#refusals.delete(link);
  }

  shun(link: Link, error: TicketdError, nowMs: number): void {
    this.#refusals.set(link, { untilMs: nowMs + SHUN_MS, error });
  }

  /** Whether it is healthy, and has not just turned such a request down. */
  isPromising(link: Link, nowMs: number): boolean {
    return link.healthy && nowMs >= (this.#refusals.get(link)?.untilMs ?? 0);
  }

  lastFailureOf(link: Link): string | undefined {
    const objection = this.failover.list.guard.objectionTo(link);
    if (objection) return objection.message;
    return link.healthy ? this.#refusals.get(link)?.error.message : link.lastFailure;
  }

  /** Of the servers that are not ruled out, the next in turn among those of the highest rank. */
  pick(nowMs: number, isRuledOut?: (link: Link) => boolean): Link | undefined {
    const links = this.#inOrder();
    let best: Link | undefined;
    let bestRank = 0;
    const firstTurn = this.#route ? 0 : this.#turn;
    for (let step = 0; step < links.length && bestRank < Rank.PROMISING; step++) {
      const at = (firstTurn + step) % links.length;
      const link = links[at];
      if (!link || isRuledOut?.(link)) continue;
      if (link.fallback && !this.#needsFallback(nowMs)) continue;
      const rank = this.#rankOf(link, nowMs);
      if (rank <= bestRank) continue;
      best = link;
      bestRank = rank;
      this.#turn = (at + 1) % links.length;
    }
    return best;
  }

  /** A server that is overloaded or a little late still counts as serving. */
  #needsFallback(nowMs: number): boolean {
    const { list } = this.failover;
    const cannotServe = (link: Link) => {
      const refusal = this.#refusals.get(link);
      const refuses = refusal?.error.code === Code.UNAVAILABLE && nowMs < refusal.untilMs;
      return link.down || link.stranger || refuses;
    };
    return list.preferred.every(cannotServe) && !list.resolvingPreferred;
  }

  #inOrder(): readonly Link[] {
    const { links } = this.failover.list;
    const route = this.#route;
    if (!route) return links;
    if (route.of !== links) {
      route.of = links;
      route.order = rendezvousOrder(this.sequence ?? "", links);
    }
    return route.order;
  }

  #rankOf(link: Link, nowMs: number): number {
    if (this.isPromising(link, nowMs)) return Rank.PROMISING;
    if (link.healthy) return Rank.SHUNNED;
    return link.silent ? Rank.SILENT : Rank.FAILING;
  }
}
