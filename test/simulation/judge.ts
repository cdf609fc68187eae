import assert from "node:assert/strict";
import { countOf, lastOf } from "../../client/common/blocks/block.js";

export class Repeat extends Error {}

/** Sees every ID that is given out, and throws at the first broken guarantee. */
export class Judge {
  count = 0;
  #seen = new Map();
  #definitions = new Map();

  /** No two servers may ever serve one name under different definitions. */
  defined(definition) {
    const { name } = definition;
    if (!this.#definitions.has(name)) this.#definitions.set(name, definition);
    const first = this.#definitions.get(name);
    if (first !== definition) assert.deepEqual(definition, first, `"${name}" has two definitions`);
  }

  /** `lastIds` holds the last ID of each sequence that this server process gave. */
  drawn(definition, count, blocks, lastIds) {
    const { name, start, max } = definition;
    this.defined(definition);
    assert.equal(countOf(blocks), count);
    for (const block of blocks) {
      assert(block.first > (lastIds.get(name) ?? 0n), `a server's IDs of "${name}" went down`);
      lastIds.set(name, lastOf(block));
      if (definition.strategy === "snowflake") {
        this.#recordSparse(name, block);
      } else {
        assert(block.first >= start && lastOf(block) <= max, `an ID of "${name}" is out of range`);
        this.#recordDense(definition, block);
      }
    }
    this.count += count;
  }

  #recordSparse(name, { first, step, count }) {
    if (!this.#seen.has(name)) this.#seen.set(name, new Set());
    const seen = this.#seen.get(name);
    for (let id = first; count-- > 0; id += step) {
      if (seen.has(id)) throw new Repeat(`"${name}" gave ${id} twice`);
      seen.add(id);
    }
  }

  #recordDense({ name, start, max }, { first, step, count }) {
    if (!this.#seen.has(name)) this.#seen.set(name, new Uint8Array(Number(max - start) + 1));
    const seen = this.#seen.get(name);
    const stride = Number(step);
    for (let at = Number(first - start); count-- > 0; at += stride) {
      if (seen[at]++) throw new Repeat(`"${name}" gave ${start + BigInt(at)} twice`);
    }
  }
}
