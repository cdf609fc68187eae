// A process that was stopped may be one of two images of its memory. Here the wall clock is stepped.
import { setImmediate as nextTurn } from "node:timers/promises";
import { afterEach, expect, test, vi } from "vitest";
import { connect, PATIENT } from "../support/fleet.js";
import { mockServer } from "../support/mock-server.js";

const realNow = Date.now;
const stepClock = (ms) => vi.spyOn(Date, "now").mockImplementation(() => realNow() + ms);

afterEach(() => vi.restoreAllMocks().useRealTimers());

async function warmCache() {
  const ids = connect(await mockServer(), PATIENT).prefetch("a");
  const first = await ids.next();
  await nextTurn();
  return { ids, first };
}

test.each([11_000, -11_000])("a cache drops its IDs after a jump of %i ms", async (ms) => {
  const { ids, first } = await warmCache();
  stepClock(ms);
  expect(ids.tryNext()).toBeUndefined();
  expect(await ids.next()).toBeGreaterThanOrEqual(first + 100n);
});

test("ensure promises none from before it", async () => {
  const { ids, first } = await warmCache();
  stepClock(60_000);
  await ids.ensure(5);
  expect(ids.tryNext()).toBeGreaterThanOrEqual(first + 100n);
});

test("a cache keeps them after a small step, and under a test's fake clock", async () => {
  const { ids, first } = await warmCache();
  stepClock(5000);
  expect(ids.tryNext()).toBe(first + 1n);
  await nextTurn();
  vi.useFakeTimers().advanceTimersByTime(3_600_000);
  expect(ids.tryNext()).toBe(first + 2n);
});

test("a long loop gets what it was promised", async () => {
  const { ids, first } = await warmCache();
  await ids.ensure(2);
  expect(ids.tryNext()).toBe(first + 1n);
  stepClock(60_000);
  expect(ids.tryNext()).toBe(first + 2n);
});

test.each([
  ["a call", (client) => client.next("a")],
  ["a refill", (client) => client.prefetch("a", { maxSize: 1 }).next()],
])("the answer that was on its way to %s is dropped", async (_, draw) => {
  const mock = await mockServer(({ count }) => {
    stepClock(60_000);
    return { blocks: [{ first: BigInt(1000 * mock.requests.length), step: 1n, count }] };
  });
  expect(await draw(connect(mock, PATIENT))).toBeGreaterThanOrEqual(2000n);
});

test("a batch of several requests drops its earlier parts", async () => {
  const mock = await mockServer(({ count }) => {
    const { length } = mock.requests;
    if (count > 80)
      return { code: 3, reason: "COUNT_ABOVE_RATE", trailers: { "ticketd-max-count": 80 } };
    if (length === 5) stepClock(60_000);
    return { blocks: [{ first: BigInt(1000 * length), step: 1n, count }] };
  });
  const ids = await connect(mock, PATIENT).nextBatch("a", 100);
  expect([ids.length, ids[0]]).toEqual([100, 6000n]);
});
