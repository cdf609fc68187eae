// Which servers the client asks, for IDs and in admin calls.
import dns from "node:dns/promises";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { PRESETS } from "../../client/codec/index.js";
import { TicketdError } from "../../client/index.js";
import { connect, PATIENT, times } from "../support/fleet.js";
import { isIncreasing } from "../support/ledger.js";
import { mockServer, mockWith, never, requestsTo } from "../support/mock-server.js";
import { freePort, until } from "../support/resources.js";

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

describe("admin calls", () => {
  test("take only the status from a server that names no cluster, as one with no node", async () => {
    const { admin } = connect(await mockWith({ clusterId: undefined }), PATIENT);
    expect(await admin.getStatus()).toMatchObject({ nodes: [] });
    await expect(admin.getSequence("a")).rejects.toMatchObject({ reason: "WRONG_CLUSTER" });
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
