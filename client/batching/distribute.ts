import type { Block, DrawnBlocks } from "../common/blocks/block.js";
import { TicketdError } from "../common/errors.js";
import { MAX_BLOCKS_COUNT } from "../common/limits.js";
import { Call } from "./call.js";

/** A server's `maxCached` is about this share of the IDs that are left. */
const CACHED_SHARE = 1 / 64;

/** A call for many IDs, which may take several requests. */
export class BulkCall extends Call<DrawnBlocks> {
  readonly blocks: Block[] = [];
  /** How many IDs it still lacks. */
  wanted = 0;
  /** Its share of the request that is under way. */
  asked = 0;
}

export type BatchedCall = Call<bigint> | BulkCall;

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
    if (call.wanted === 0) call.succeed({ ...answer, blocks: call.blocks });
    else if (mayFit(call, answer)) again(call);
    else call.fail(doesNotFit(call, answer));
  }
}

const mostLeft = ({ maxCached = Infinity }: DrawnBlocks) => (maxCached + 1) / CACHED_SHARE;

/** Judges only a call that has yet to cost much, and that no server could refuse as a whole. */
function mayFit({ asked, wanted }: BulkCall, answer: DrawnBlocks): boolean {
  return asked > 1 || wanted <= MAX_BLOCKS_COUNT || wanted <= mostLeft(answer);
}

function doesNotFit({ wanted }: BulkCall, answer: DrawnBlocks): TicketdError {
  return new TicketdError(
    "SEQUENCE_EXHAUSTED",
    `the sequence has about ${mostLeft(answer)} IDs left, and the call asks for ${wanted + 1}. ` +
      "Ask for fewer, or raise its maximum with `ticketd sequence update --max`",
  );
}
