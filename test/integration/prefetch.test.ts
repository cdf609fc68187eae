import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { MAX_ID } from "../../client/common/limits.js";
import { connect, PATIENT, times } from "../support/fleet.js";
import { isIncreasing } from "../support/ledger.js";
import { mockOfRange, mockServer, mockWith, never } from "../support/mock-server.js";
import { until } from "../support/resources.js";

test("gives exactly the IDs that the server sent, in order, through next and tryNext", async () => {
  const sent = [];
  const mock = await mockServer(({ count }) => {
    const blocks = [1, count - 1].filter(Boolean).map((size) => {
      const block = { first: (sent.at(-1) ?? 2n ** 53n - 50n) + 7n, step: 3n, count: size };
      for (let at = 0; at < size; at++) sent.push(block.first + 3n * BigInt(at));
      return block;
    });
    return { blocks };
  });
  const ids = connect(mock, { hedgeAfterMs: 60_000 }).prefetch("a", { maxSize: 500 });
  const got = await times(300, () => ids.next());
  while (got.length < 5000) got.push(ids.tryNext() ?? (await ids.next()));
  expect(got).toEqual(sent.slice(0, 5000));
});

test("is exact at both ends of the range", async () => {
  const mock = await mockServer(() => ({
    blocks: [
      { first: 1n, step: 1024n, count: 2 },
      { first: MAX_ID - 1024n, step: 1024n, count: 2 },
    ],
  }));
  const ids = connect(mock, PATIENT).prefetch("a", { minSize: 4, maxSize: 4 });
  const got = [await ids.next(), ids.tryNext(), ids.tryNext(), ids.tryNext()];
  expect(got).toEqual([1n, 1025n, MAX_ID - 1024n, MAX_ID]);
});

test("sizes its refills to the rate of use, and refills before it runs out", async () => {
  const mock = await mockServer();
  const ids = connect(mock).prefetch("a");
  expect(ids.tryNext()).toBeUndefined();
  await until(() => ids.size === 100);
  for (let used = 0; used < 60; used++) expect(ids.tryNext()).toBeTypeOf("bigint");
  await until(() => ids.size > 40);
  for (let used = 0; used < 1_000_000; used++) void (ids.tryNext() ?? (await ids.next()));
  expect(mock.requests.length).toBeLessThan(30);
});

test("follows the server's max_age_ms, by the clock and not by a timer", async () => {
  const mock = Object.assign(await mockServer(), { maxAgeMs: 50 });
  const ids = connect(mock).prefetch("a");
  const first = await ids.next();
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 60);
  expect(ids.tryNext()).toBeUndefined();
  expect(await ids.next()).toBeGreaterThan(first + 99n);
});

test("an idle cache causes no traffic, even when its IDs expire", async () => {
  const mock = Object.assign(await mockServer(), { maxAgeMs: 50 });
  await connect(mock).prefetch("a").next();
  await until(() => mock.streams === 0);
  expect(mock.requests).toHaveLength(1);
});

test("keeps serving while every server is down, and then says why it cannot", async () => {
  const mock = Object.assign(await mockServer(), { maxAgeMs: 1 });
  const errors = [];
  const options = { maxAgeMs: 0, minSize: 1000, onError: (error) => errors.push(error.reason) };
  const ids = connect(mock).prefetch("a", options);
  await until(() => ids.size === 1000);
  mock.stop();
  await sleep(10);
  expect(isIncreasing(await times(1000, () => ids.next()))).toBe(true);
  await expect(ids.next()).rejects.toMatchObject({ code: 14, reason: "NO_SERVER" });
  expect(errors[0]).toBe("NO_SERVER");
  await mockServer(undefined, mock.address);
  expect(await until(() => ids.tryNext())).toBeTypeOf("bigint");
});

test("a waiting caller can time out or abort, and close fails the rest", async () => {
  const ids = connect(await mockServer(never)).prefetch("a");
  const waiting = ids.next().catch((error) => error);
  await expect(ids.next({ timeoutMs: 10 })).rejects.toMatchObject({ reason: "TIMEOUT" });
  await expect(ids.next({ signal: AbortSignal.abort() })).rejects.toMatchObject({
    reason: "ABORTED",
  });
  ids.close();
  expect(await waiting).toMatchObject({ reason: "CLOSED" });
  expect(ids.tryNext()).toBeUndefined();
});

describe("of a small range", () => {
  test("holds no more than the server says, whatever its options and its rate", async () => {
    const mock = await mockOfRange(64_000);
    const ids = connect(mock, PATIENT).prefetch("a", { minSize: 50_000 });
    for (let used = 1; used <= 5000; used++) {
      void (ids.tryNext() ?? (await ids.next()));
      expect(64_000 - mock.left - used).toBeLessThanOrEqual(1000);
    }
    expect(mock.requests[0].count).toBe(100);
  });

  test.each([1, 37, 1000])(
    "gives out all of the last %i IDs, and goes on if more come",
    async (size) => {
      const mocks = [await mockOfRange(size), await mockOfRange(5)];
      const ids = connect(mocks, PATIENT).prefetch("a");
      const got = new Set();
      while (got.size < size + 5) got.add(ids.tryNext() ?? (await ids.next()));
      await expect(ids.next()).rejects.toMatchObject({ reason: "SEQUENCE_EXHAUSTED" });
      Object.assign(mocks[0], { left: 1e9, requests: [] });
      for (let used = 0; used < 10_000; used++) void (ids.tryNext() ?? (await ids.next()));
      expect(mocks[0].requests.length).toBeLessThan(30);
    },
  );

  test("does not gather the range for an ensure that cannot be met", async () => {
    const mock = await mockOfRange(9999);
    const ids = connect(mock, PATIENT).prefetch("a");
    const [large, small] = await Promise.allSettled([ids.ensure(10_000), ids.ensure(200)]);
    expect([large.reason.reason, small.status]).toEqual(["SEQUENCE_EXHAUSTED", "fulfilled"]);
    expect(mock.left).toBeGreaterThan(9500);
  });
});

describe("ensure", () => {
  const take = (ids, count) => Array.from({ length: count }, () => ids.tryNext());

  test("gives each of many callers its own count", async () => {
    const ids = connect(await mockServer(), PATIENT).prefetch("a", { maxSize: 500 });
    const got = await times(20, async (caller) => {
      const own = [];
      for (let round = 0; round < 10; round++) {
        const count = (caller * 37 + round * 101) % 501;
        await ids.ensure(count);
        // As an ORM does between a call and the building of its statement.
        for (let jobs = 0; jobs < caller; jobs++) await null;
        own.push(...take(ids, count));
      }
      return own;
    });
    expect(got.flat()).not.toContain(undefined);
    expect(new Set(got.flat()).size).toBe(got.flat().length);
  });

  test("asks for nothing while the cache holds enough, even if promises go unused", async () => {
    const mock = await mockServer();
    const ids = connect(mock, PATIENT).prefetch("a");
    for (let calls = 0; calls < 5; calls++)
      await ids
        .ensure(100)
        .then(() => sleep(5))
        .then(() => sleep(5));
    expect(mock.requests).toHaveLength(1);
  });

  test("does not count IDs that are about to expire", async () => {
    const mock = await mockWith({ maxAgeMs: 1000 });
    const ids = connect(mock, PATIENT).prefetch("a");
    await ids.ensure(50);
    await sleep(550);
    await ids.ensure(50);
    expect(mock.requests).toHaveLength(2);
  });

  test("refuses a count that the cache may not hold, and can time out", async () => {
    const ids = connect(await mockServer(never)).prefetch("a", { maxSize: 10 });
    for (const count of [11, -1, 1.5]) await expect(ids.ensure(count)).rejects.toThrow(/1 to 10/);
    await expect(ids.ensure(1, { timeoutMs: 10 })).rejects.toMatchObject({ reason: "TIMEOUT" });
    await ids.ensure(0);
  });
});
