// What the client does for an ordered sequence, against mocks that share one counter.
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { connect, PATIENT, times } from "../support/fleet.js";
import { mockServer, mockWith } from "../support/mock-server.js";
import { until } from "../support/resources.js";

const takeCounts = (mocks) => mocks.map(({ requests }) => requests.splice(0).length);

test("goes to one server from its first answer on, also after a pause", async () => {
  const mocks = await times(3, () => mockWith({ ordered: true }));
  const client = connect(mocks, PATIENT);
  expect(await client.nextBlocks("invoices", 1)).toMatchObject({ ordered: true });
  takeCounts(mocks);
  for (let calls = 0; calls < 9; calls++) await client.next("invoices");
  const counts = takeCounts(mocks);
  expect(counts.toSorted()).toEqual([0, 0, 9]);

  await until(() => mocks.every(({ streams }) => streams === 0));
  for (let calls = 0; calls < 9; calls++) await client.next("invoices");
  expect(takeCounts(mocks)).toEqual(counts);
});

test("routing by sequence does the same for any sequence, from its first request", async () => {
  const mocks = await times(3, () => mockServer());
  for (const servers of [mocks, mocks.toReversed(), mocks]) {
    const client = connect(servers, { ...PATIENT, routing: "by-sequence" });
    for (let calls = 0; calls < 3; calls++) await client.next("a");
  }
  expect(takeCounts(mocks).toSorted()).toEqual([0, 0, 9]);
});

test("a prefetch of it is refused, and spends no IDs", async () => {
  const refusal = { code: 9, reason: "WRONG_STRATEGY" };
  const mock = await mockServer(({ forCache }) => forCache && refusal);
  const client = connect(mock, PATIENT);
  const errors = [];
  for (let prefetches = 0; prefetches < 2; prefetches++) {
    const ids = client.prefetch("invoices", { onError: (error) => errors.push(error) });
    await expect(ids.next()).rejects.toMatchObject(refusal);
    await expect(ids.ensure(1)).rejects.toMatchObject(refusal);
    expect(ids.tryNext()).toBeUndefined();
  }
  expect(errors).toMatchObject([refusal, refusal]);
  expect(mock.requests.filter(({ forCache }) => !forCache)).toEqual([]);
});

test("a crowd of callers in a loop shares each request, since a request costs a round", async () => {
  const mock = await mockWith({ ordered: true });
  const client = connect(mock, PATIENT);
  await times(64, async () => {
    for (let calls = 0; calls < 5; calls++) await client.next("invoices");
  });
  expect(mock.requests.map(({ count }) => count)).toEqual([64, 64, 64, 64, 64]);
});

test("merging, hedging and giving up all keep the order of calls", async () => {
  let granted = 0n;
  let requests = 0;
  // The IDs are granted when the request arrives, and some answers then come late or never.
  const mocks = await times(3, async () => {
    let inTurn;
    const behave = ({ count }) => {
      const blocks = [{ first: granted + 1n, step: 1n, count }];
      granted += BigInt(count);
      const turn = ++requests;
      const answer = turn % 17 === 0 ? { code: 14, reason: "STREAM_EXPIRED" } : { blocks };
      return (inTurn = Promise.resolve(inTurn).then(() => sleep(turn % 7 ? 0 : 25, answer)));
    };
    return mockWith({ ordered: true, behave });
  });
  const clients = [0, 1].map(() => connect(mocks, { hedgeAfterMs: 5, timeoutMs: 60_000 }));
  let highestReturned = 0n;
  const [all, late] = [[], []];
  await times(120, async (caller) => {
    const client = clients[caller % 2];
    for (let calls = 0; calls < 40; calls++) {
      const floor = highestReturned;
      const options = caller % 10 === 0 ? { timeoutMs: 2 } : undefined;
      const call = caller % 7 ? client.next("a", options) : client.nextBatch("a", 3, options);
      for (const id of [await call.catch(() => [])].flat()) {
        all.push(id);
        if (id <= floor) late.push(id);
        if (id > highestReturned) highestReturned = id;
      }
    }
  });
  expect(late).toEqual([]);
  expect(new Set(all).size).toBe(all.length);
  expect(all.length).toBeGreaterThan(2000);
  expect(granted).toBeGreaterThan(all.length);
});
