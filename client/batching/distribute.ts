import { type Block, countOf, type DrawnBlocks } from "../common/blocks/block.js";
import type { TicketdError } from "../common/errors.js";
import { PendingCall } from "./pending-call.js";

/** A call for many IDs, which may take several requests. */
export class BulkCall extends PendingCall<DrawnBlocks> {
  readonly blocks: Block[] = [];
  /** How many IDs it still lacks. */
  wanted = 0;
  /** Its share of the request that is under way. */
  asked = 0;
  /** It would rather have the IDs so far than wait for a quota. */
  takesFewer = false;
  /** The latest answer that it had a share of. */
  answer: DrawnBlocks | undefined;

  /**
   * Takes its share of a request that has `room` left of `maxCount`. A server refuses a request that
   * cannot fit at no cost, but the earlier parts of a call are lost. So a call that one request can
   * hold waits for one with room.
   */
  askFor(room: number, maxCount: number): number {
    const waitsForRoom = this.wanted > room && this.wanted <= maxCount;
    return (this.asked = waitsForRoom ? 0 : Math.min(this.wanted, room));
  }

  /** A cache waits for a quota. So does a call in parts, or one above a second's worth could never end. */
  metQuota(error: TicketdError, forCache: boolean): void {
    const hasSome = this.blocks.length > 0;
    if (this.takesFewer && hasSome) this.finish();
    else if (!forCache && !hasSome && this.asked === this.wanted) this.fail(error);
  }

  /** Gives the caller the IDs that it has. */
  finish(): void {
    this.succeed({ ...(this.answer as DrawnBlocks), blocks: this.blocks });
  }

  /** Drops them. */
  startOver(): void {
    this.wanted += countOf(this.blocks.splice(0));
  }
}

export type BatchedCall = PendingCall<bigint> | BulkCall;

/** Gives a function that shares an answer out among calls, in order. `again` gets those that want more. */
export function distributor(answer: DrawnBlocks, again: (call: BulkCall) => void) {
  // The block in hand, unpacked: the loop runs for every ID of `next`, and must not allocate.
  let nextBlock = 0;
  let id = 0n;
  let step = 0n;
  let left = 0;
  return (calls: readonly BatchedCall[]): void => {
    for (const call of calls) {
      const bulk = call instanceof BulkCall;
      for (let owed = bulk ? call.asked : 1; owed > 0;) {
        if (left === 0) ({ first: id, step, count: left } = answer.blocks[nextBlock++] as Block);
        const count = Math.min(owed, left);
        if (bulk) call.blocks.push({ first: id, step, count });
        else call.succeed(id);
        id += bulk ? step * BigInt(count) : step;
        owed -= count;
        left -= count;
      }
      if (!bulk) continue;
      call.wanted -= call.asked;
      call.answer = answer;
      if (call.wanted > 0) again(call);
      else call.finish();
    }
  };
}
