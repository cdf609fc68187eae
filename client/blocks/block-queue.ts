import { type Block, partAbove, skip } from "./block.js";

/** IDs waiting to be used, first in, first out. They stay blocks, so a billion cost no memory. */
export class BlockQueue {
  #blocks: Block[] = [];
  #size = 0;

  /** How many IDs it holds. */
  get size(): number {
    return this.#size;
  }

  push(block: Block): void {
    if (block.count === 0) return;
    this.#blocks.push(block);
    this.#size += block.count;
  }

  /** Removes the first `count` IDs, or all of them if it holds fewer. */
  take(count: number): Block[] {
    const taken: Block[] = [];
    for (let wanted = count, head; wanted > 0 && (head = this.#blocks[0]);) {
      if (head.count > wanted) {
        this.#blocks[0] = skip(head, wanted);
        head = { first: head.first, step: head.step, count: wanted };
      } else {
        this.#blocks.shift();
      }
      taken.push(head);
      wanted -= head.count;
      this.#size -= head.count;
    }
    return taken;
  }

  /** Discards every ID up to and including `value`. */
  dropThrough(value: bigint): void {
    const blocks = this.#blocks;
    this.#blocks = [];
    this.#size = 0;
    for (const block of blocks) this.push(partAbove(block, value));
  }
}
