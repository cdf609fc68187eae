import { type Block, countOf, type DrawnBlocks } from "../common/blocks/block.js";
import { PendingCall } from "./pending-call.js";

/** A call for many IDs, which may take several requests. */
export class BulkCall extends PendingCall<DrawnBlocks> {
  readonly blocks: Block[] = [];
  /** How many IDs it still lacks. */
  wanted = 0;
  /** Its share of the request that is under way. */
  asked = 0;
  /** A quota slows it down, and does not fail it. */
  waitsForQuota = false;
  /** It would rather have the IDs so far than wait for a quota. */
  takesFewer = false;
  /** The latest answer that it had a share of. */
  answer: DrawnBlocks | undefined;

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

export function askedBy(calls: readonly BatchedCall[]): number {
  return calls.reduce((count, call) => count + (call instanceof BulkCall ? call.asked : 1), 0);
}

/** Shares an answer out among the calls that asked, in order. `again` gets those that want more. */
export function distribute(
  calls: readonly BatchedCall[],
  answer: DrawnBlocks,
  again: (call: BulkCall) => void,
): void {
  // The block in hand, unpacked: this loop runs for every ID of `next`, and must not allocate.
  let nextBlock = 0;
  let id = 0n;
  let step = 0n;
  let left = 0;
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
}
