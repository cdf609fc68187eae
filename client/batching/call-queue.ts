import type { TicketdError } from "../common/errors.js";
import { MAX_BLOCKS_COUNT } from "../common/limits.js";
import { type BatchedCall, BulkCall } from "./distribute.js";

/** A layout's limit is a second's worth. Asking for a part of it lets other calls go in between. */
const PARTS_A_SECOND = 8;

/** The calls that one request serves, and how many IDs that takes. */
export interface Batch {
  readonly calls: BatchedCall[];
  readonly count: number;
}

/** A call of several requests waits for a quota too, or one above a second's worth could never end. */
function settleUnlessPatient(call: BatchedCall, error: TicketdError): void {
  if (error.reason !== "QUOTA_EXCEEDED" || !(call instanceof BulkCall)) {
    call.fail(error);
  } else if (call.takesFewer && call.blocks.length > 0) {
    call.finish();
  } else if (!call.waitsForQuota && call.blocks.length === 0 && call.asked === call.wanted) {
    call.fail(error);
  }
}

/** The calls that wait for a request, and how many of them one request may carry. */
export class CallQueue {
  #calls: BatchedCall[] = [];
  #maxCount = MAX_BLOCKS_COUNT;
  #maxCalls = Infinity;

  /** Oldest first, with any that have timed out or been aborted since. */
  get calls(): readonly BatchedCall[] {
    return this.#calls;
  }

  push(call: BatchedCall): void {
    this.#calls.push(call);
  }

  /** Removes as many calls as one request can serve. */
  takeBatch(): Batch {
    const calls: BatchedCall[] = [];
    let count = 0;
    let seen = 0;
    for (const call of this.#calls) {
      if (count === this.#maxCount || calls.length >= this.#maxCalls) break;
      if (!call.settled) {
        const share = call instanceof BulkCall ? this.#shareOf(call, this.#maxCount - count) : 1;
        if (share === 0) break;
        if (call instanceof BulkCall) call.asked = share;
        calls.push(call);
        count += share;
      }
      seen++;
    }
    this.#calls = this.#calls.slice(seen);
    return { calls, count };
  }

  /**
   * A refusal that is due to the merging is not the callers' fault: they go first in line again, to
   * be sent in parts. So do those that wait for a quota. Any other refusal fails them.
   */
  refused({ calls, count }: Batch, error: TicketdError): void {
    if (error.maxCount !== undefined && error.maxCount < count) {
      this.#maxCount = Math.ceil(error.maxCount / PARTS_A_SECOND);
    } else if (error.reason === "SEQUENCE_EXHAUSTED" && calls.length > 1) {
      this.#maxCalls = Math.floor(calls.length / 2);
    } else {
      for (const call of calls) settleUnlessPatient(call, error);
    }
    this.#calls = [...calls.filter((call) => !call.settled), ...this.#calls];
  }

  /** A request was served, so more may fit again: a sequence's maximum can be raised. */
  served(): void {
    this.#maxCalls *= 2;
  }

  dropSettled(): void {
    this.#calls = this.#calls.filter((call) => !call.settled);
  }

  /**
   * A server refuses a request that cannot fit at no cost, but the earlier parts of a call are lost.
   * So a call that one request can hold waits for one with room.
   */
  #shareOf({ wanted }: BulkCall, room: number): number {
    if (wanted <= room) return wanted;
    return wanted <= this.#maxCount ? 0 : room;
  }
}
