import dns from "node:dns/promises";
import { getEventListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { PRESETS } from "../../client/codec/index.js";
import { countOf } from "../../client/common/blocks/block.js";
import { createClient, TicketdError } from "../../client/index.js";
import { connect, times } from "../support/fleet.js";
import { isIncreasing, Ledger } from "../support/ledger.js";
import { mockOfRange, mockServer, mockWith, never } from "../support/mock-server.js";
import { ROOT } from "../support/programs.js";
import { freePort, run, until } from "../support/resources.js";

const PATIENT = { hedgeAfterMs: 60_000, timeoutMs: 60_000 };
const requestsTo = (mocks) => mocks.reduce((sum, mock) => sum + mock.requests.length, 0);

describe("merging", () => {
  test("calls that wait together share one request, and get IDs in the order they called", async () => {
    const mock = await mockServer();
    const client = connect(mock, PATIENT);
    const calls = [client.next("a"), client.nextBatch("a", 5), client.next("a")];
    expect(isIncreasing((await Promise.all(calls)).flat())).toBe(true);
    expect(mock.requests).toEqual([{ sequence: "a", count: 7 }]);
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

describe("admin calls", () => {
  const NEW_DEFINITIONS = [
    { snowflake: { tick: { seconds: 0n, nanos: 10_000_000 } } },
    { snowflake: { counterFirst: true } },
    { autoIncrement: { headroom: 1000n } },
    { ordered: {} },
  ];

  test("send a definition only to a server that knows all of it", async () => {
    const [old, current] = [await mockServer(), await mockWith({ clusterId: "prod" })];
    const [onlyOld, both] = [connect(old, PATIENT), connect([old, current], PATIENT)];
    for (const definition of NEW_DEFINITIONS) {
      await expect(
        onlyOld.admin.createSequence({ name: "a", ...definition }),
      ).rejects.toMatchObject({
        code: 12,
        message: expect.stringMatching(/nothing was sent. Upgrade the server/),
      });
      const { sequence } = await both.admin.createSequence({ name: "a", ...definition });
      expect(sequence).toMatchObject(definition);
    }
    current.clusterId = undefined;
    await expect(both.admin.createSequence({ name: "a", ordered: {} })).rejects.toThrow(/Upgrade/);
    expect([old.created.length, current.created.length]).toEqual([0, 4]);
    expect((await onlyOld.admin.createSequence({ name: "a", snowflake: {} })).created).toBe(true);
  });

  test("say to upgrade a server that lacks the call", async () => {
    const { admin } = connect(await times(2, () => mockServer()), PATIENT);
    await expect(admin.updateSequence("a", { retired: true })).rejects.toMatchObject({
      code: 12,
      message: expect.stringMatching(/^[^;]*Upgrade the server[^;]*$/),
    });
  });

  test.each([
    [{ snowflake: PRESETS.sonyflake }, /in place of a layout's tickMs/],
    [{ ordered: { dated: { period: "day" } } }, /DatingPeriod.DATING_PERIOD_DAY/],
    [{ autoIncrement: { headroom: 1000 } }, /headroom must be a bigint/],
  ])("refuse %j, which would not arrive as it was meant", async (definition, message) => {
    const { admin } = connect(await mockServer());
    await expect(admin.createSequence({ name: "a", ...definition })).rejects.toThrow(message);
  });

  test("go past a server that lacks a node, and give its reason if no other answers", async () => {
    const lacking = await mockServer(() => ({ code: 9, reason: "NODE_REQUIRED" }));
    const other = await mockServer();
    const { admin } = connect([lacking, other], PATIENT);
    const create = (options) => admin.createSequence({ name: "a", autoIncrement: {} }, options);
    for (let calls = 0; calls < 2; calls++) expect((await create()).created).toBe(true);
    other.behave = never;
    await expect(create({ timeoutMs: 3000 })).rejects.toMatchObject({ reason: "NODE_REQUIRED" });
  });

  test("change nothing in another cluster that has taken a server's place", async () => {
    const mocks = await times(2, () => mockWith({ clusterId: "prod" }));
    const warnings = [];
    const client = connect(mocks, { ...PATIENT, onWarning: (warning) => warnings.push(warning) });
    await client.next("a");
    mocks[1].clusterId = "staging";
    for (const name of "abc") await client.admin.createSequence({ name, autoIncrement: {} });
    expect([client.clusterId, mocks[0].created.length]).toEqual(["prod", 3]);
    expect(mocks[1].created).toEqual([]);
    expect(warnings).toMatchObject([{ reason: "WRONG_CLUSTER" }]);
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

describe("failover", () => {
  test("spreads requests over the servers", async () => {
    const mocks = await times(3, () => mockServer());
    const client = connect(mocks, PATIENT);
    for (let calls = 0; calls < 30; calls++) await client.next("a");
    expect(mocks.map((mock) => mock.requests.length)).toEqual([10, 10, 10]);
  });

  test.each([3, 5, 6, 7, 9, 11, 16])("does not retry the caller's own error %i", async (code) => {
    const mocks = await times(2, () => mockServer(() => ({ code, reason: "SOME_REASON" })));
    const error = await connect(mocks, PATIENT)
      .next("a")
      .catch((error) => error);
    expect(error).toBeInstanceOf(TicketdError);
    expect(error).toMatchObject({ code, reason: "SOME_REASON", cause: { code } });
    expect(requestsTo(mocks)).toBe(1);
  });

  test("asks each server once, and says what happened at each", async () => {
    const mock = await mockServer(() => ({ code: 14, reason: "NO_NODE" }));
    const dead = `127.0.0.1:${await freePort()}`;
    const error = await connect([mock, dead], PATIENT)
      .next("a")
      .catch((error) => error);
    expect(error).toMatchObject({ code: 14, reason: "NO_NODE" });
    expect(error.message).toContain(`${mock.address}: said NO_NODE`);
    expect(error.message).toContain(`${dead}: connect ECONNREFUSED`);
    expect(mock.requests).toHaveLength(1);
  });

  test("a timeout names the servers that stayed silent", async () => {
    const mocks = await times(2, () => mockServer(never));
    const error = await connect(mocks, { timeoutMs: 1000 })
      .next("a")
      .catch((error) => error);
    expect(error.reason).toBe("TIMEOUT");
    for (const { address } of mocks) expect(error.message).toContain(`${address}: silent`);
  });

  test.each([
    ["is silent", never],
    ["cannot serve the sequence", () => ({ code: 14, reason: "NO_FREE_WORKER" })],
    ["answers with too few IDs", () => ({ blocks: [] })],
  ])("gets around a server that %s", async (_, behave) => {
    const mocks = [await mockServer(behave), await mockServer()];
    const client = connect(mocks);
    for (let calls = 0; calls < 200; calls++) expect(await client.next("a")).toBeTypeOf("bigint");
    expect(mocks[0].requests.length).toBeLessThan(100);
  });

  test("does not multiply an overload", async () => {
    const mocks = await times(3, () => mockServer(() => ({ code: 8, reason: "TOO_MANY_WAITING" })));
    const client = connect(mocks, PATIENT);
    for (let calls = 0; calls < 1000; calls++) {
      await expect(client.next("a")).rejects.toMatchObject({ code: 8 });
    }
    expect(requestsTo(mocks)).toBeLessThan(1500);
  });

  test("opens a new stream when its only server ends an old one", async () => {
    const mock = await mockServer();
    mock.behave = () => mock.requests.length === 2 && { code: 14, reason: "STREAM_EXPIRED" };
    const client = connect(mock);
    expect(isIncreasing([await client.next("a"), await client.next("a")])).toBe(true);
    expect(mock.opened).toBe(2);
  });

  test.runIf(process.platform === "linux")(
    "a name is as many servers as it has addresses, now and later",
    async () => {
      const first = await mockServer();
      const others = await times(2, (at) =>
        mockServer(undefined, `127.0.0.${at + 2}:${first.port}`),
      );
      const addresses = (...hosts) => hosts.map((host) => ({ address: `127.0.0.${host}` }));
      const lookup = vi.spyOn(dns, "lookup").mockResolvedValue(addresses(1, 2));
      onTestFinished(() => lookup.mockRestore());
      const client = connect(`ids.test:${first.port}`, PATIENT);
      for (let calls = 0; calls < 4; calls++) await client.next("a");
      expect([first, ...others].map((mock) => mock.requests.length)).toEqual([2, 2, 0]);
      lookup.mockResolvedValue(addresses(3));
      await until(async () => (await client.next("a")) && others[1].requests.length > 0);

      lookup.mockRejectedValue(new Error("ENOTFOUND"));
      await expect(connect("gone.test").next("a")).rejects.toThrow(/gone.test:50051: .*ENOTFOUND/);
    },
  );
});

test.each([
  [{ servers: [] }, /1 to 256 addresses/],
  [{ servers: ["http://ids:1"] }, /no scheme/],
  [{ servers: ["postgres://u:hunter2@db/x"] }, /got a URL with credentials$/],
  [{ servers: ["127.0.0.1"], timeoutMs: NaN }, /timeoutMs must be/],
  [{ servers: ["127.0.0.1"], token: "two words" }, /without spaces$/],
  [{ servers: ["127.0.0.1"], tls: { ca: "ca.pem" } }, /must be PEM/],
  [{ servers: ["127.0.0.1"], tls: { ca: "" } }, /tls.ca is empty/],
  [{ servers: ["127.0.0.1"], tls: { ca: Buffer.from("\n") } }, /tls.ca is empty/],
  [{ servers: ["127.0.0.1"], tls: { servername: "ids:443" } }, /no scheme or port/],
  [{ servers: ["127.0.0.1"], clusterId: " " }, /clusterId must be the id/],
  [{ servers: ["127.0.0.1"], routing: "sticky" }, /"round-robin" or "by-sequence"/],
])("refuses the options %j", (options, message) => {
  expect(() => createClient(options)).toThrow(message);
});

describe("leaving nothing behind", () => {
  test("after a million calls, with aborts and timeouts among them", async () => {
    const mocks = await times(2, () => mockServer(() => sleep(2)));
    const timers = [];
    for (const name of ["setTimeout", "setInterval"]) {
      const real = globalThis[name];
      vi.stubGlobal(name, (...args) => {
        const timer = real(...args);
        if (new Error().stack.split("\n")[2].includes(`${ROOT}client/`)) timers.push(timer);
        return timer;
      });
    }
    onTestFinished(() => vi.unstubAllGlobals());
    const client = connect(mocks, { timeoutMs: 60_000 });
    const { signal } = new AbortController();
    const ledger = new Ledger();
    const reasons = new Set();
    for (let round = 0; round < 200; round++) {
      const doomed = new AbortController();
      const options = [{ signal }, { signal: doomed.signal }, { timeoutMs: 1 }];
      const calls = Array.from({ length: 5000 }, (_, at) =>
        client.next(`s${at % 3}`, options[at % 100]),
      );
      process.nextTick(() => doomed.abort());
      for (const { value, reason } of await Promise.allSettled(calls)) {
        if (reason) reasons.add(reason.reason);
        else ledger.add([value]);
      }
    }
    expect([...reasons].sort()).toEqual(["ABORTED", "TIMEOUT"]);
    expect([ledger.count >= 980_000, ledger.repeats()]).toEqual([true, 0]);
    expect(getEventListeners(signal, "abort")).toEqual([]);
    await until(() => mocks.every((mock) => mock.streams === 0));
    expect(timers.length).toBeGreaterThan(200);
    await until(() => timers.every((timer) => timer._destroyed));
  });

  test("a script that forgets close() exits, and has loaded no server code", async () => {
    const { address } = await mockServer();
    const script = `
      import { createRequire } from "node:module";
      import { createClient } from "ticketd/client";
      import "ticketd/codec";
      const client = createClient({ servers: ["${address}", "127.0.0.1:${await freePort()}"] });
      console.log(typeof (await client.next()), typeof (await client.prefetch().next()));
      console.log(Object.keys(createRequire(import.meta.url).cache).some((p) => /\\/(pg|pino)\\//.test(p)));`;
    const outcome = await run(process.execPath, ["--input-type=module", "-e", script], {
      cwd: ROOT,
    });
    expect(outcome).toEqual({ code: 0, stdout: "bigint bigint\nfalse\n", stderr: "" });
  });
});
