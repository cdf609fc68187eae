import { type Block, countOf, skip } from "../../../../client/common/blocks/block.js";
import { TicketdError } from "../../../../client/common/errors.js";
import { MAX_BLOCKS_COUNT } from "../../../../client/common/limits.js";
import type { Waiter } from "../../serving/sequence-issuer.js";
import { callerLeft, MAX_WAIT_MS, waitedTooLong } from "../../serving/wait-limit.js";

interface Request {
  /** The IDs that it still lacks. */
  lacking: number;
  readonly blocks: Block[];
  readonly caller: Waiter;
  readonly sinceMs: number;
  resolve(blocks: Block[]): void;
  reject(error: TicketdError): void;
}

/** The requests that were waiting when a round began. A later one must wait for a later round. */
export interface Batch {
  readonly requests: readonly Request[];
  readonly count: number;
}

/** The requests for one ordered sequence, first come, first served. */
export class RoundQueue {
  issued = 0;
  readonly #requests = new Set<Request>();

  get size(): number {
    return this.#requests.size;
  }

  wait(count: number, caller: Waiter, sinceMs: number): Promise<Block[]> {
    return new Promise((resolve, reject) => {
      this.#requests.add({ lacking: count, blocks: [], caller, sinceMs, resolve, reject });
    });
  }

  /** Fails the requests that are no longer waited for. Returns how many are left. */
  prune(nowMs: number): number {
    for (const request of this.#requests) {
      if (request.caller.cancelled) this.#fail(request, callerLeft());
      else if (nowMs - request.sinceMs >= MAX_WAIT_MS) this.#fail(request, waitedTooLong());
    }
    return this.size;
  }

  firstDeadlineMs(): number {
    let firstMs = Infinity;
    for (const { caller } of this.#requests)
      firstMs = Math.min(firstMs, caller.deadlineMs ?? Infinity);
    return firstMs;
  }

  /** Merges those that fit in `room` values and can wait `roundMs`, and fails those that never can. */
  nextBatch(
    nowMs: number,
    {
      room,
      roundMs,
      exhaustedError,
    }: { room: bigint; roundMs: number; exhaustedError: () => TicketdError },
  ): Batch {
    const requests = [];
    let count = 0;
    this.prune(nowMs);
    for (const request of this.#requests) {
      const leftMs = (request.caller.deadlineMs ?? Infinity) - nowMs;
      if (request.lacking > room) this.#fail(request, exhaustedError());
      else if (leftMs < roundMs) this.#fail(request, tooSlow(roundMs, leftMs));
      else if (count > 0 && count + request.lacking > Math.min(MAX_BLOCKS_COUNT, Number(room)))
        break;
      else {
        requests.push(request);
        count += request.lacking;
      }
    }
    return { requests, count };
  }

  /** Shares out what a round won. A request that gets only a part stays first in line for the rest. */
  answer({ requests }: Batch, won: Block): void {
    let left = won;
    for (const request of requests.filter((request) => this.#requests.has(request))) {
      const count = Math.min(request.lacking, left.count);
      if (count === 0) return;
      request.blocks.push({ ...left, count });
      request.lacking -= count;
      left = skip(left, count);
      if (request.lacking > 0) return;
      this.#requests.delete(request);
      this.issued += countOf(request.blocks);
      request.resolve(request.blocks);
    }
  }

  failAll(error: TicketdError): void {
    for (const request of this.#requests) this.#fail(request, error);
  }

  #fail(request: Request, error: TicketdError): void {
    this.#requests.delete(request);
    request.reject(error);
  }
}

function tooSlow(roundMs: number, leftMs: number): TicketdError {
  return new TicketdError(
    "TOO_MANY_WAITING",
    `the nodes need up to ${Math.ceil(roundMs)} ms, and the call has ${Math.max(0, Math.floor(leftMs))} ms ` +
      "left, so no number was spent on it. Allow it more time, and look at the nodes' disks",
  );
}
