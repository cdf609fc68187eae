// How the client turns calls into requests.
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { countOf } from "../../client/common/blocks/block.js";
import { connect, PATIENT, times } from "../support/fleet.js";
import { isIncreasing } from "../support/ledger.js";
import { mockOfRange, mockServer, mockWith, never, requestsTo } from "../support/mock-server.js";
import { until } from "../support/resources.js";

describe("merging", () => {
  test("calls that wait together share one request, and get IDs in the order they called", async () => {
    const mock = await mockServer();
    const client = connect(mock, PATIENT);
    const calls = [client.next("a"), client.nextBatch("a", 5), client.next("a")];
    expect(isIncreasing((await Promise.all(calls)).flat())).toBe(true);
    expect(mock.requests).toEqual([{ sequence: "a", count: 7 }]);
  });

  test("calls made together share one request after a lone call too", async () => {
    const mock = await mockServer();
    const client = connect(mock, PATIENT);
    await client.next("a");
    await times(5, () => client.next("a"));
    expect(mock.requests.map(({ count }) => count)).toEqual([1, 5]);
  });

  test("a second caller joins a lone one, however many promises each waits for", async () => {
    const mock = await mockServer();
    const client = connect(mock, PATIENT);
    await client.next("a");
    await times(2, async (caller) => {
      for (let calls = 0; calls < 10; calls++) {
        for (let jobs = 0; jobs < 5 * caller; jobs++) await undefined;
        await client.next("a");
      }
    });
    expect(mock.requests.map(({ count }) => count)).toEqual([1, 1, ...Array(9).fill(2), 1]);
  });

  test("merged calls get exactly the IDs of the blocks", async () => {
    const blocks = [
      { first: 2n ** 53n - 1n, step: 2n, count: 2 },
      { first: 2n ** 60n, step: 3n, count: 3 },
    ];
    const client = connect(await mockServer(() => ({ blocks })));
    expect(
      await Promise.all([client.next("a"), client.nextBatch("a", 3), client.next("a")]),
    ).toEqual([2n ** 53n - 1n, [2n ** 53n + 1n, 2n ** 60n, 2n ** 60n + 3n], 2n ** 60n + 6n]);
  });

  test("one caller's abort or timeout does not touch the others", async () => {
    let answer;
    const client = connect(await mockServer(() => new Promise((r) => (answer = r))), PATIENT);
    const controller = new AbortController();
    const aborted = client.next("a", { signal: controller.signal }).catch((error) => error);
    const [hasty, patient] = [client.next("a", { timeoutMs: 20 }), client.next("a")];
    await expect(hasty).rejects.toMatchObject({ code: 4, reason: "TIMEOUT" });
    controller.abort("enough");
    expect(await aborted).toMatchObject({ code: 1, reason: "ABORTED", cause: "enough" });
    (await until(() => answer))();
    expect(await patient).toBeTypeOf("bigint");
  });

  test("one sequence's error or wait does not touch another", async () => {
    const behaviours = { stuck: never, missing: () => ({ code: 5, reason: "UNKNOWN_SEQUENCE" }) };
    const client = connect(await mockServer(({ sequence }) => behaviours[sequence]?.()), PATIENT);
    const stuck = client.next("stuck").catch((error) => error);
    await expect(client.next("missing")).rejects.toMatchObject({ reason: "UNKNOWN_SEQUENCE" });
    expect(await client.next("fine")).toBeTypeOf("bigint");
    await client.close();
    expect(await stuck).toMatchObject({ reason: "CLOSED" });
    await expect(client.next("fine")).rejects.toMatchObject({ reason: "CLOSED" });
  });

  test("a batch that is too large for what is left does not fail the call beside it", async () => {
    const exhausted = { code: 11, reason: "SEQUENCE_EXHAUSTED" };
    const client = connect(await mockServer(({ count }) => (count > 5 ? exhausted : undefined)));
    const [batch, single] = await Promise.allSettled([client.nextBatch("a", 9), client.next("a")]);
    expect([batch.reason.code, single.status]).toEqual([11, "fulfilled"]);
  });
});

describe("a small range", () => {
  test("a batch that cannot fit costs one ID, however many requests it would take", async () => {
    const mock = await mockOfRange(1_500_000);
    const client = connect(mock, PATIENT);
    await expect(client.nextBlocks("a", 2_000_000)).rejects.toMatchObject({
      reason: "SEQUENCE_EXHAUSTED",
      message: expect.stringMatching(/about 1499999 IDs left.*asks for 2000000/),
    });
    expect(mock.left).toBe(1_499_999);
    await client.nextBlocks("a", 1_499_999);
    expect(mock.left).toBe(0);
  });

  test("a low limit for caches, as a small headroom gives, refuses no batch", async () => {
    const client = connect(await mockWith({ maxCached: 8 }), PATIENT);
    expect(countOf((await client.nextBlocks("a", 2_000_000)).blocks)).toBe(2_000_000);
  });

  test("a batch that one request can hold is never split, so it is refused whole", async () => {
    const mock = await mockOfRange(1_100_000);
    const client = connect(mock, PATIENT);
    const outcomes = await Promise.allSettled([1, 2].map(() => client.nextBlocks("a", 600_000)));
    expect(outcomes.map(({ status }) => status)).toEqual(["fulfilled", "rejected"]);
    expect(mock.left).toBe(500_000);
  });

  test("calls get the last IDs of every server, and merge again once there are more", async () => {
    const mocks = [await mockOfRange(3), await mockOfRange(40)];
    const client = connect(mocks, PATIENT);
    const outcomes = await times(50, () =>
      client.next("a").then(
        () => "ID",
        ({ reason }) => reason,
      ),
    );
    expect(outcomes).toEqual([...Array(43).fill("ID"), ...Array(7).fill("SEQUENCE_EXHAUSTED")]);
    for (const mock of mocks) Object.assign(mock, { left: 1e6, requests: [] });
    await times(1000, () => client.next("a"));
    expect(requestsTo(mocks)).toBeLessThan(30);
  });
});

describe("a crowd of callers", () => {
  /** Resolves to the IDs in the order of the calls. */
  async function crowd(client, callers, callsEach) {
    const byCall = [];
    await times(callers, async (caller) => {
      for (let calls = 0; calls < callsEach; calls++) {
        const at = byCall.push([]) - 1;
        byCall[at] =
          caller % 9 ? [await client.next("a")] : await client.nextBatch("a", 1 + (at % 5));
      }
    });
    return byCall.flat();
  }

  test.each([1, 31, 64, 1000])(
    "of %i gets exactly what one server gave, in order",
    async (callers) => {
      const mock = await mockServer();
      const byCall = await crowd(connect(mock, PATIENT), callers, 30);
      expect(byCall).toEqual(byCall.map((_, at) => byCall[0] + BigInt(at)));
      expect(mock.requests.reduce((sum, { count }) => sum + count, 0)).toBe(byCall.length);
      expect(mock.requests.length).toBeLessThanOrEqual(2 * 30);
      expect(mock.opened).toBe(1);
    },
  );

  test("has two requests under way, and no third", async () => {
    const mock = await mockServer(never);
    const client = connect(mock, PATIENT);
    for (const callers of [1, 15, 1, 100]) {
      times(callers, () => client.next("a")).catch(() => {});
      await sleep(100);
    }
    await until(() => mock.requests.length > 1);
    expect(mock.requests.map(({ count }) => count)).toEqual([1, 16]);
  });

  test("is not failed by the refusal of the request before its own", async () => {
    const mock = await mockServer(({ count }) =>
      count === 1000
        ? until(() => mock.requests.length === 2).then(() => ({
            code: 11,
            reason: "SEQUENCE_EXHAUSTED",
          }))
        : mock.requests.length === 2 && never(),
    );
    const client = connect(mock, PATIENT);
    const refused = client.nextBatch("a", 1000).catch((error) => error);
    await until(() => mock.requests.length === 1);
    expect(await times(20, () => client.next("a"))).toHaveLength(20);
    expect(await refused).toMatchObject({ reason: "SEQUENCE_EXHAUSTED" });
  });

  test("is served when the callers of the request before its own have left", async () => {
    const mock = await mockServer(() => mock.opened === 1 && never());
    const client = connect(mock, { timeoutMs: 60_000 });
    const controller = new AbortController();
    client.next("a", controller).catch(() => {});
    await until(() => mock.requests.length === 1);
    const crowded = times(20, () => client.next("a"));
    await until(() => mock.requests.length === 2);
    controller.abort();
    expect(await crowded).toHaveLength(20);
  });

  test("gets around servers that fall silent or end their streams, with no repeat", async () => {
    const faults = [never, () => ({ code: 14, reason: "STREAM_EXPIRED" }), () => {}];
    const mocks = await times(3, async (at) => {
      const mock = await mockServer(() => mock.requests.length > 20 && faults[at]());
      return mock;
    });
    const ids = await crowd(connect(mocks, { timeoutMs: 60_000 }), 100, 200);
    expect(new Set(ids).size).toBe(ids.length);
    expect(mocks.map(({ requests }) => requests.length > 20)).toEqual([true, true, true]);
  });
});
