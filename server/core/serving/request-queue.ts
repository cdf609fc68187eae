import type { Block } from "../../../client/common/blocks/block.js";
import type { TicketdError } from "../../../client/common/errors.js";
import type { Reserve, Shortage } from "./reserve.js";
import type { Waiter } from "./sequence-issuer.js";
import { callerLeft, MAX_WAIT_MS, waitedTooLong } from "./wait-limit.js";

export interface WaitingRequest {
  readonly count: number;
  readonly caller: Waiter;
  readonly sinceMs: number;
  /** How many IDs may still go to later requests while this one is first in line. */
  patience: number;
  resolve(blocks: Block[]): void;
  reject(error: unknown): void;
}

/**
 * The requests for one sequence that must wait, first come, first served. A request that can be
 * answered at once may pass the first in line, by as many IDs in all as that one asks for: so bulk
 * callers do not hold up single ones, and are not starved by them.
 */
export class RequestQueue {
  /** IDs given out, with or without a wait. */
  issued = 0;
  /** IDs that the waiting requests ask for. */
  wanted = 0;
  readonly #reserve: Reserve;
  readonly #requests = new Set<WaitingRequest>();

  constructor(reserve: Reserve) {
    this.#reserve = reserve;
  }

  get first(): WaitingRequest | undefined {
    return this.wanted > 0 ? this.#requests.values().next().value : undefined;
  }

  takeNow(count: number): Block[] | undefined {
    const { first } = this;
    if (first && first.patience < count) return undefined;
    const blocks = this.#reserve.take(count);
    if ("needs" in blocks) return undefined;
    if (first) first.patience -= count;
    this.issued += count;
    return blocks;
  }

  wait(count: number, caller: Waiter, sinceMs: number): Promise<Block[]> {
    this.wanted += count;
    return new Promise((resolve, reject) => {
      this.#requests.add({ count, caller, sinceMs, patience: count, resolve, reject });
    });
  }

  /**
   * Answers requests in order, and returns what the first that remains needs. With
   * `noRefill`, those that need a reservation get that error.
   */
  serve(nowMs: number, noRefill?: TicketdError): Shortage | undefined {
    for (const request of this.#requests) {
      try {
        if (request.caller.cancelled) throw callerLeft();
        const blocks = this.#reserve.take(request.count);
        if ("needs" in blocks) {
          if (blocks.needs === "reservation" && noRefill) throw noRefill;
          if (nowMs - request.sinceMs < MAX_WAIT_MS) return blocks;
          throw waitedTooLong();
        }
        this.issued += request.count;
        request.resolve(blocks);
      } catch (error) {
        request.reject(error);
      }
      this.#requests.delete(request);
      this.wanted -= request.count;
    }
    return undefined;
  }

  failAll(error: TicketdError): void {
    for (const request of this.#requests) request.reject(error);
    this.#requests.clear();
    this.wanted = 0;
  }
}
