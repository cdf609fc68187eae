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

  /** Removes up to `count` IDs, from the first block only. */
  takeBlock(count: number): Block | undefined {
    let head = this.#blocks[0];
    if (!head) return undefined;
    if (head.count > count) {
      this.#blocks[0] = skip(head, count);
      head = { first: head.first, step: head.step, count };
    } else {
      this.#blocks.shift();
    }
    this.#size -= head.count;
    return head;
  }

  /** Removes the first `count` IDs, or all of them if it holds fewer. */
  take(count: number): Block[] {
    const taken: Block[] = [];
    for (let wanted = count, block; wanted > 0 && (block = this.takeBlock(wanted));) {
      taken.push(block);
      wanted -= block.count;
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
