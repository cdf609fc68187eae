// The three hot responses, written straight from blocks. Each gives the same message as the generated
// encoder, which spends most of its time taking bigints apart.
import type { Block } from "../../client/common/blocks/block.js";

/** The answer of the calls that draw. Each transport writes its own form straight from it. */
export interface Drawn {
  readonly blocks: readonly Block[];
  readonly maxAgeMs: number;
  readonly ordered?: boolean;
  readonly maxCached?: number;
  /** Not an answer: a stream's word that one is on its way. */
  readonly working?: boolean;
}

/** Field number times 8, plus the wire type. */
const Tag = {
  FIXED64_1: 0x09,
  BYTES_1: 0x0a,
  VARINT_2: 0x10,
  VARINT_3: 0x18,
  VARINT_4: 0x20,
  VARINT_5: 0x28,
} as const;

const MAX_INT32 = 2 ** 31 - 1;

/** A tag and a varint, which is a number or a length, below 2^31. Returns the position after them. */
function writeField(buffer: Buffer, position: number, tag: number, value: number): number {
  buffer[position++] = tag;
  for (; value > 0x7f; value >>>= 7) buffer[position++] = (value & 0x7f) | 0x80;
  buffer[position] = value;
  return position + 1;
}

export function encodeNext({ blocks }: Drawn): Buffer {
  const buffer = Buffer.allocUnsafe(9);
  buffer[0] = Tag.FIXED64_1;
  buffer.writeBigInt64LE(blocks[0]?.first ?? 0n, 1);
  return buffer;
}

export function encodeNextBatch({ blocks }: Drawn): Buffer {
  const size = 8 * blocks.reduce((total, block) => total + block.count, 0);
  const buffer = Buffer.allocUnsafe(6 + size);
  const view = new DataView(buffer.buffer, buffer.byteOffset, buffer.length);
  let position = writeField(buffer, 0, Tag.BYTES_1, size);
  for (const block of blocks) {
    // Counts in two 32-bit halves, so that no bigint is made for an ID.
    const step = Number(block.step);
    let low = Number(block.first & 0xffff_ffffn);
    let high = Number(block.first >> 32n);
    for (const end = position + 8 * block.count; position < end; position += 8) {
      view.setUint32(position, low, true);
      view.setUint32(position + 4, high, true);
      low += step;
      if (low > 0xffff_ffff) {
        low -= 2 ** 32;
        high++;
      }
    }
  }
  return buffer.subarray(0, position);
}

/** For `NextBlocks` too, whose response has the same fields. */
export function encodeStreamBlocks(drawn: Drawn): Buffer {
  const { blocks, maxAgeMs, ordered, maxCached, working } = drawn;
  const buffer = Buffer.allocUnsafe(23 * blocks.length + 16);
  let position = 0;
  for (const { first, step, count } of blocks) {
    const start = position;
    buffer[start + 2] = Tag.FIXED64_1;
    position = buffer.writeBigInt64LE(first, start + 3);
    position = writeField(buffer, position, Tag.VARINT_2, Number(step));
    position = writeField(buffer, position, Tag.VARINT_3, count);
    // A block's length always fits the one byte that was left for it.
    writeField(buffer, start, Tag.BYTES_1, position - start - 2);
  }
  if (maxAgeMs > 0) position = writeField(buffer, position, Tag.VARINT_2, maxAgeMs);
  if (ordered) position = writeField(buffer, position, Tag.VARINT_3, 1);
  if (maxCached !== undefined)
    position = writeField(buffer, position, Tag.VARINT_4, Math.min(maxCached, MAX_INT32));
  if (working) position = writeField(buffer, position, Tag.VARINT_5, 1);
  return buffer.subarray(0, position);
}
