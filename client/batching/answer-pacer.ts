import type { DrawnBlocks } from "../common/blocks/block.js";
import { BlockQueue } from "../common/blocks/block-queue.js";
import { setImmediate } from "../common/real-time.js";
import { askedBy, type BatchedCall, type BulkCall, distribute } from "./distribute.js";

/** This many calls are worth a request of their own, beside one that is under way. */
export const MIN_OVERLAP = 16;

/**
 * Decides when calls get their answers. Callers in a loop would all wait at once, and leave this
 * process and the server idle by turns. So a crowd is answered in halves, and each half in a turn of
 * the event loop of its own: the next request of one then travels while the other runs.
 */
export class AnswerPacer {
  readonly #again: (call: BulkCall) => void;
  #answeredThisTurn = false;

  /** `again` gets the calls that want more IDs than their request brought. */
  constructor(again: (call: BulkCall) => void) {
    this.#again = again;
  }

  /** `overlapped` says that another request is under way. `done` follows the last call's answer. */
  deliver(calls: BatchedCall[], answer: DrawnBlocks, overlapped: boolean, done: () => void): void {
    const finish = (rest: DrawnBlocks) => {
      distribute(calls, rest, this.#again);
      done();
    };
    if (this.#answeredThisTurn) {
      setImmediate(finish, answer);
    } else if (overlapped) {
      this.#answeredThisTurn = true;
      setImmediate(() => (this.#answeredThisTurn = false));
      finish(answer);
    } else if (calls.length >= 2 * MIN_OVERLAP && !answer.ordered) {
      const ids = new BlockQueue();
      for (const block of answer.blocks) ids.push(block);
      const half = calls.splice(0, Math.floor(calls.length / 2));
      distribute(half, { ...answer, blocks: ids.take(askedBy(half)) }, this.#again);
      setImmediate(finish, { ...answer, blocks: ids.take(ids.size) });
    } else {
      finish(answer);
    }
  }
}
