/** The IDs `first, first + step, ...`, `count` of them. */
export interface Block {
  readonly first: bigint;
  readonly step: bigint;
  readonly count: number;
}

/** IDs as servers gave them, with what the last of those servers said of their sequence. */
export interface DrawnBlocks {
  readonly blocks: Block[];
  /** How long the IDs may be kept before the time in them misleads; 0 is for ever. */
  readonly maxAgeMs: number;
  /** True for an ordered sequence, whose IDs lose their order if they are kept for a later call. */
  readonly ordered?: boolean;
  /** Set where the range is small: the most IDs that a cache should hold. */
  readonly maxCached?: number;
}

export function lastOf(block: Block): bigint {
  return block.first + block.step * BigInt(block.count - 1);
}

/** What is left of a block after its first `count` IDs. */
export function skip(block: Block, count: number): Block {
  const { first, step } = block;
  return { first: first + step * BigInt(count), step, count: block.count - count };
}

/** The IDs of a block that are above `value`. The result's count may be 0. */
export function partAbove(block: Block, value: bigint): Block {
  if (value < block.first) return block;
  return skip(block, Math.min(block.count, Number((value - block.first) / block.step) + 1));
}

export function countOf(blocks: readonly Block[]): number {
  return blocks.reduce((total, block) => total + block.count, 0);
}

/** Every ID of these blocks, increasing. Blocks of different servers may interleave. */
export function idsOf(blocks: readonly Block[]): bigint[] {
  const ids: bigint[] = [];
  let increasing = true;
  for (const { first, step, count } of blocks) {
    increasing &&= first > (ids.at(-1) ?? 0n);
    for (let left = count, id = first; left > 0; left--, id += step) ids.push(id);
  }
  return increasing ? ids : ids.sort((a, b) => (a < b ? -1 : 1));
}
