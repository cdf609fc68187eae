import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { connect, times } from "../support/fleet.js";
import { isIncreasing } from "../support/ledger.js";
import { mockServer, never } from "../support/mock-server.js";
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
