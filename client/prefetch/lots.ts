import type { Block } from "../common/blocks/block.js";
import { BlockQueue } from "../common/blocks/block-queue.js";

interface Lot {
  readonly ids: BlockQueue;
  /** Half way to `expiresAtMs`. */
  readonly agingAtMs: number;
  readonly expiresAtMs: number;
}

/** IDs in lots. A lot is what one refill brought, and expires as a whole. */
export class Lots {
  size = 0;
  /** Oldest first. */
  #lots: Lot[] = [];

  /** A `maxAgeMs` of 0 is for ever. */
  add(blocks: readonly Block[], maxAgeMs: number, nowMs: number): void {
    const ids = new BlockQueue();
    for (const block of blocks) ids.push(block);
    const lifeMs = maxAgeMs || Infinity;
    this.#lots.push({ ids, agingAtMs: nowMs + lifeMs / 2, expiresAtMs: nowMs + lifeMs });
    this.size += ids.size;
  }

  /** How many IDs have over half of their life ahead. */
  freshSize(nowMs: number): number {
    return this.#lots.reduce((sum, lot) => sum + (nowMs < lot.agingAtMs ? lot.ids.size : 0), 0);
  }

  dropExpired(nowMs: number): void {
    let lot;
    while ((lot = this.#lots[0]) && (lot.ids.size === 0 || nowMs >= lot.expiresAtMs)) {
      this.size -= lot.ids.size;
      this.#lots.shift();
    }
  }

  /**
   * Removes up to `count` of the oldest IDs; call `dropExpired` first. IDs that expire come one at a
   * time: a timer would be late in a busy or paused process, and the clock never is.
   */
  take(count: number): Block | undefined {
    const lot = this.#lots[0];
    const block = lot?.ids.takeBlock(lot.expiresAtMs === Infinity ? count : 1);
    this.size -= block?.count ?? 0;
    return block;
  }

  clear(): void {
    this.#lots = [];
    this.size = 0;
  }
}
