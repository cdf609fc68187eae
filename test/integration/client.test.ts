import dns from "node:dns/promises";
import { getEventListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { createClient, TicketdError } from "../../client/index.js";
import { connect, times } from "../support/fleet.js";
import { isIncreasing, Ledger } from "../support/ledger.js";
import { mockServer, never } from "../support/mock-server.js";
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
