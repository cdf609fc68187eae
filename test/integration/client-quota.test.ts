// What the client does about a quota, against mocks with a bucket of one second's worth.
import { expect, test } from "vitest";
import { connect, PATIENT, times } from "../support/fleet.js";
import { isIncreasing } from "../support/ledger.js";
import { mockServer, mockWith, requestsTo } from "../support/mock-server.js";

const overQuota = (waitMs) => ({
  code: 8,
  reason: "QUOTA_EXCEEDED",
  trailers: { "ticketd-retry-after-ms": Math.ceil(waitMs) },
});

function mockWithQuota(perSecond) {
  let [tokens, atMs] = [perSecond, performance.now()];
  const behave = ({ count }) => {
    const trailers = { "ticketd-max-count": perSecond };
    if (count > perSecond) return { code: 3, reason: "COUNT_ABOVE_RATE", trailers };
    const nowMs = performance.now();
    tokens = Math.min(perSecond, tokens + ((nowMs - atMs) * perSecond) / 1000);
    atMs = nowMs;
    if (count > tokens) return overQuota(((count - tokens) * 1000) / perSecond);
    tokens -= count;
  };
  return mockWith({ behave, maxCached: perSecond });
}

test("a call fails with when to try again, and no other server is asked", async () => {
  const mocks = await times(2, () => mockServer(() => overQuota(250)));
  await expect(connect(mocks, PATIENT).next("a")).rejects.toMatchObject({
    reason: "QUOTA_EXCEEDED",
    retryAfterMs: 250,
  });
  expect(requestsTo(mocks)).toBe(1);
});

test.each([
  [
    "a loop",
    async (ids) => {
      for (let used = 0; used < 2500; used++) await ids.next();
    },
  ],
  ["a crowd", (ids) => times(2500, () => ids.next())],
  ["ensure", (ids) => ids.ensure(2500)],
])("a prefetch slows %s down to the quota, and does not fail", async (_, use) => {
  const mock = await mockWithQuota(1000);
  const errors = [];
  await use(connect(mock, PATIENT).prefetch("a", { onError: (error) => errors.push(error) }));
  expect(errors).toEqual([]);
  expect(mock.requests.length).toBeLessThan(60);
});

test("a batch of more than a second's worth waits between its parts", async () => {
  const ids = await connect(await mockWithQuota(1000), PATIENT).nextBatch("a", 1500);
  expect([ids.length, isIncreasing(ids)]).toEqual([1500, true]);
});
