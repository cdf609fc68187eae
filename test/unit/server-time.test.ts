import { expect, test } from "vitest";
import { ServerTime } from "../../server/core/cluster/server-time.js";

const BOOT_MS = Date.UTC(2026, 5, 1);
const HOUR_MS = 3_600_000;
const READINGS = [1, 2, 3, 4, 5, 6];

/** Clocks that can be disturbed just after a chosen reading of either. */
class Clocks {
  uptimeMs = 0;
  skewMs = 0;
  #readingsLeft = Infinity;
  #disturb;

  get trueMs() {
    return BOOT_MS + this.uptimeMs;
  }

  afterReading(count, disturb) {
    this.#readingsLeft = count;
    this.#disturb = disturb;
  }

  wallMs = () => this.#read(this.trueMs + this.skewMs);
  monotonicMs = () => this.#read(this.uptimeMs);

  #read(value) {
    if (--this.#readingsLeft === 0) this.#disturb();
    return value;
  }
}

test.for(READINGS)("a pause after clock reading %i does not shift a server's time", (count) => {
  const clocks = new Clocks();
  const time = new ServerTime(clocks);
  for (const comparison of ["first", "later"]) {
    clocks.afterReading(count, () => (clocks.uptimeMs += 12));
    time.compare(clocks.trueMs);
    clocks.afterReading(Infinity);
    clocks.uptimeMs += 500;
    expect(time.nowMs(), comparison).toBe(clocks.trueMs);
  }
});

test.for(READINGS)("a wild step after clock reading %i does not get into the time", (count) => {
  const clocks = new Clocks();
  const time = new ServerTime(clocks);
  time.compare(clocks.trueMs);
  clocks.afterReading(count, () => (clocks.skewMs = HOUR_MS));
  time.compare(clocks.trueMs);
  expect(time.nowMs()).toBe(clocks.trueMs);
});
