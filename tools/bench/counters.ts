// Prefetch beside a counter. Each loop is written out, so that V8 compiles it for one kind of source.
import assert from "node:assert/strict";
import { setImmediate as turn } from "node:timers/promises";
import { TURN_MS } from "./measure.js";

/** Between turns of the event loop, in which refills arrive. */
const BURST = 100_000;

/** Not `++`, which V8 runs at half the speed on a bigint. */
class Counter {
  value = 0n;

  tryNext() {
    return (this.value += 1n);
  }

  async next() {
    return (this.value += 1n);
  }
}

/** `burst(last)` takes BURST IDs, or fewer if the cache runs dry, and gives the last and the count. */
const rateOf = (burst) => async () => {
  const startedMs = performance.now();
  let [last, total] = [0n, 0];
  while (performance.now() - startedMs < TURN_MS) {
    const [id, count] = await burst(last);
    [last, total] = [id, total + count];
    await turn();
  }
  return (1000 * total) / (performance.now() - startedMs);
};

const outOfOrder = () => assert.fail("an ID was not above the one before");

export function awaited(prefetch) {
  const counter = new Counter();
  return [
    rateOf(async (last) => {
      for (let n = 0; n < BURST; n++) {
        const id = await prefetch.next();
        last = id > last ? id : outOfOrder();
      }
      return [last, BURST];
    }),
    rateOf(async (last) => {
      for (let n = 0; n < BURST; n++) {
        const id = await counter.next();
        last = id > last ? id : outOfOrder();
      }
      return [last, BURST];
    }),
  ];
}

export function bare(prefetch) {
  const counter = new Counter();
  return [
    rateOf((last) => {
      for (let n = 0; n < BURST; n++) {
        const id = prefetch.tryNext();
        if (id === undefined) return [last, n];
        last = id > last ? id : outOfOrder();
      }
      return [last, BURST];
    }),
    rateOf((last) => {
      for (let n = 0; n < BURST; n++) {
        const id = counter.tryNext();
        last = id > last ? id : outOfOrder();
      }
      return [last, BURST];
    }),
  ];
}
