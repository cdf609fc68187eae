import fc from "fast-check";
import { expect, test } from "vitest";
import { idsOf } from "../../client/common/blocks/block.js";
import { BlockQueue } from "../../client/common/blocks/block-queue.js";
import { RateEstimate } from "../../client/common/blocks/rate-estimate.js";
import { MAX_ID } from "../../client/common/limits.js";
import { NextBatchResponse, NextResponse, StreamBlocksResponse } from "../../proto/index.js";
import { encodeNext, encodeNextBatch, encodeStreamBlocks } from "../../server/api/encode.js";

/** Increasing blocks, often right below a power of two that an encoder might trip over. */
const anyBlocks = fc
  .tuple(
    fc.oneof(
      fc.bigInt(1n, MAX_ID - 10n ** 7n),
      fc.constantFrom(31n, 32n, 53n).map((n) => 2n ** n - 9n),
    ),
    fc.array(fc.record({ step: fc.bigInt(1n, 1024n), count: fc.integer({ min: 1, max: 300 }) }), {
      minLength: 1,
    }),
  )
  .map(([next, shapes]) =>
    shapes.map(({ step, count }) => {
      const first = next;
      next += step * BigInt(count);
      return { first, step, count };
    }),
  );

test("the hand-written encoders agree with the generated ones", () => {
  fc.assert(
    fc.property(anyBlocks, fc.constantFrom(0, 1000), (blocks, maxAgeMs) => {
      const hex = (bytes) => Buffer.from(bytes).toString("hex");
      const plain = (message, value) => hex(message.encode(value).finish());
      const draw = { blocks, maxAgeMs };
      expect(hex(encodeNext(draw))).toBe(plain(NextResponse, { id: blocks[0].first }));
      // The generated encoder leaves a list of one unpacked, which is as valid.
      expect(NextBatchResponse.decode(encodeNextBatch(draw))).toEqual({ ids: idsOf(blocks) });
      expect(hex(encodeStreamBlocks(draw))).toBe(plain(StreamBlocksResponse, draw));
    }),
  );
});

test("a block queue behaves as an array of its IDs", () => {
  fc.assert(
    fc.property(anyBlocks, fc.array(fc.tuple(fc.boolean(), fc.nat(200))), (blocks, steps) => {
      const queue = new BlockQueue();
      blocks.forEach((block) => queue.push(block));
      let model = idsOf(blocks);
      for (const [drop, count] of steps) {
        if (drop) {
          const value = (model[0] ?? 0n) + BigInt(count);
          queue.dropThrough(value);
          model = model.filter((id) => id > value);
        } else {
          expect(idsOf(queue.take(count))).toEqual(model.splice(0, count));
        }
        expect(queue.size).toBe(model.length);
      }
    }),
  );
});

test("the IDs of interleaved blocks come out increasing", () => {
  const blocks = [2n, 1n].map((first) => ({ first, step: 2n, count: 2 }));
  expect(idsOf(blocks)).toEqual([1n, 2n, 3n, 4n]);
});

test("a rate estimate rises at once and falls by half-lives", () => {
  const rate = new RateEstimate(0, { minSpanMs: 100, halfLifeMs: 1000 });
  expect(rate.sample(50, 1)).toBe(0.5);
  expect(rate.sample(4000, 1000)).toBe(4);
  expect(rate.sample(4000, 3000)).toBe(1);
});
