// `ticketd proxy` as a process, with plain stubs and HTTP in front of it.
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Metadata } from "@grpc/grpc-js";
import { beforeAll, describe, expect, test } from "vitest";
import { idsOf } from "../../client/common/blocks/block.js";
import { decodeSnowflake } from "../../client/codec/index.js";
import { localAddress } from "../../server/proxy/local-address.js";
import { increasing } from "../../server/proxy/upstream.js";
import { connect, Fleet, times } from "../support/fleet.js";
import { idsIn, post } from "../support/http.js";
import { serve, stubsOf } from "../support/in-process.js";
import { isIncreasing } from "../support/ledger.js";
import { programs } from "../support/programs.js";
import { Proxy } from "../support/proxy.js";
import { launch, run, tempDirectory, until } from "../support/resources.js";
import { BIN, ENV, ticketd } from "../support/ticketd.js";

async function startProxy(servers, ...args) {
  const flags = servers.flatMap(({ address }) => ["--server", address]);
  const listen = ["--listen", "0", "--rest-listen", "0"];
  const running = launch(process.execPath, [BIN, "proxy", ...flags, ...listen, ...args], {
    env: ENV,
  });
  const line = () => /^.*"msg":"listening".*$/m.exec(running.stderr)?.[0];
  await until(() => line() || !running.alive, 90_000);
  expect(line(), running.stderr).toBeDefined();
  return Object.assign(running, JSON.parse(line()));
}

const health = async ({ address }) => {
  const { stdout } = await run(programs.grpcurl, [
    "-plaintext",
    address,
    "grpc.health.v1.Health/Check",
  ]);
  return JSON.parse(stdout).status;
};

describe.skipIf(!programs.postgres)("a proxy", () => {
  let fleet;
  beforeAll(async () => void (fleet = await Fleet.start({ nodes: 1, servers: 3 })));

  test("serves IdService on both ports, and passes on the servers' errors", async () => {
    const proxy = await startProxy(fleet.servers);
    const { call, ids } = stubsOf(proxy);
    const { id } = await call("next", { sequence: "default" });
    expect(await call("decode", { sequence: "default", id })).toEqual(decodeSnowflake(id));
    const batch = await call("nextBatch", { sequence: "orders", count: 5000 });
    expect([batch.ids.length, isIncreasing(batch.ids)]).toEqual([5000, true]);
    const [response] = await ids.streamBlocks().end({ sequence: "default", count: 7 }).toArray();
    expect([idsOf(response.blocks).length, response.maxAgeMs]).toEqual([7, 1000]);
    expect(await call("next", { sequence: "nope" })).toMatchObject({
      code: 5,
      reason: "UNKNOWN_SEQUENCE",
    });
    expect(await connect(proxy).next("orders")).toBeTypeOf("bigint");

    const answer = await post(proxy.restAddress, "/v1/next/orders?count=3");
    expect(idsIn(answer)).toHaveLength(3);
    expect(answer.headers["ticketd-cluster"]).toBe(
      (await fleet.client.admin.getStatus()).clusterId,
    );
    const fromPage = await post(proxy.restAddress, "/v1/next/orders", {
      headers: { origin: "null" },
    });
    expect(fromPage.reason).toBe("WEB_PAGE_REFUSED");

    // Its token may be an admin's.
    expect((await call("advanceSequence", { name: "orders", past: 1n })).code).toBe(12);
    if (programs.grpcurl) {
      const { stdout } = await run(programs.grpcurl, ["-plaintext", proxy.address, "list"]);
      expect(stdout).toBe(
        "grpc.health.v1.Health\nticketd.v1.IdService\nticketd.v1.NumberService\n",
      );
      expect(await health(proxy)).toBe("SERVING");
    }
    proxy.child.kill("SIGTERM");
    expect(await proxy.exited).toBe(0);
  });

  test("holds the token, reads it again on SIGHUP, and serves from a prefetch with no server", async () => {
    const server = await serve({ db: fleet.urls, tokens: ["s3cret-old"] });
    const file = join(tempDirectory(), "token");
    writeFileSync(file, "s3cret-old\n");
    const proxy = await startProxy([server], "--token-file", file, "--prefetch", "orders");
    const next = (sequence) => stubsOf(proxy).call("next", { sequence });
    expect(await next("default")).toHaveProperty("id");
    await server.reload({ tokens: ["s3cret-new"] });
    expect((await next("default")).reason).toBe("TOKEN_WRONG");
    writeFileSync(file, "s3cret-new\n");
    proxy.child.kill("SIGHUP");
    await until(() => proxy.stderr.includes('"reloaded"'));
    expect(await next("default")).toHaveProperty("id");

    const { id } = await next("orders");
    await server.close();
    expect((await next("orders")).id).toBeGreaterThan(id);
    expect(await next("default")).toMatchObject({ code: 14, reason: "NO_SERVER" });
    await until(() => proxy.stderr.includes("no server answers"));
    expect(proxy.stderr).not.toContain("s3cret");
  });

  test("serves numbers and texts, and keeps an ordered sequence from caches and keys", async () => {
    const { admin } = fleet.client;
    await admin.createSequence({ name: "invoices", gapless: {}, template: "INV-{n:3}" });
    await admin.createSequence({ name: "tickets", ordered: {}, template: "T{n}" });
    const proxy = await startProxy(fleet.servers);
    const keyed = (path) => post(proxy.restAddress, path, { headers: { "idempotency-key": "a" } });
    expect((await keyed("/v1/assign/invoices?scope=s")).text).toBe("INV-001\n");
    const client = connect(proxy);
    const keys = ["b", "a", "c"].map((key) => client.assign("invoices", { scope: "s", key }));
    const entries = await Promise.all(keys);
    expect(entries.map(({ text }) => text)).toEqual(["INV-002", "INV-001", "INV-003"]);
    expect(await client.findNumber("invoices", { scope: "s", number: 2n })).toEqual(entries[0]);
    expect((await client.listNumbersPage("invoices")).entries).toHaveLength(3);

    const { call } = stubsOf(proxy);
    const sequence = "tickets";
    expect((await keyed("/v1/next/tickets")).reason).toBe("WRONG_STRATEGY");
    const cached = await call("nextBlocks", { sequence, count: 5, forCache: true });
    expect(cached.reason).toBe("WRONG_STRATEGY");
    const ids = [1n, 2n].map((id) => ({ id, text: `T${id}` }));
    expect(await call("nextText", { sequence, count: 2 })).toEqual({ ids, ordered: true });
    expect(await call("toText", { sequence, ids })).toEqual({ texts: ["T1", "T2"] });
    expect((await call("parseText", { sequence, texts: ["T2", "?"] })).results).toMatchObject([
      { parsed: { id: 2n } },
      { error: { reason: "INVALID_ID" } },
    ]);
  });

  test("refuses a sequence within 10 s of its retirement, whatever its prefetch holds", async () => {
    const { admin } = fleet.client;
    await admin.createSequence({ name: "brief", autoIncrement: {} });
    const { call } = stubsOf(await startProxy(fleet.servers.slice(0, 1), "--prefetch", "brief"));
    const next = () => call("next", { sequence: "brief" });
    expect(await next()).toHaveProperty("id");
    const { admin: same } = connect(fleet.servers[0]);
    await same.updateSequence("brief", { retired: true });
    // Too seldom to use up the cache.
    const isRefused = () =>
      sleep(1000).then(async () => (await next()).reason === "SEQUENCE_RETIRED");
    await until(isRefused, 10_000);
    await same.updateSequence("brief", { retired: false });
    expect(await next()).toHaveProperty("id");
  });

  test("uses a fallback server only while its own is away", async () => {
    const [near, far] = await times(2, () => fleet.serve());
    const { call } = stubsOf(await startProxy([near], "--fallback-server", far.address));
    const servedByFar = async () => (await far.client.admin.getStatus()).sequences.length > 0;
    for (let n = 0; n < 20; n++)
      expect(await call("next", { sequence: "orders" })).toHaveProperty("id");
    expect(await servedByFar()).toBe(false);
    await near.close();
    expect(await call("next", { sequence: "orders" })).toHaveProperty("id");
    expect(await servedByFar()).toBe(true);
  });

  test("listens on Unix sockets, and takes over only those of a dead process", async () => {
    const [grpc, rest] = ["grpc", "rest"].map((name) => join(tempDirectory(), name));
    const flags = ["--listen", `unix://${grpc}`, "--rest-listen", `unix:${rest}`];
    const first = await startProxy(fleet.servers, ...flags);
    const beside = await ticketd(["proxy", "--server", fleet.servers[0].address, ...flags]);
    expect(beside).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/cannot listen on unix:/),
    });
    first.child.kill("SIGKILL");
    await first.exited;
    const second = await startProxy(fleet.servers, ...flags);
    expect(await stubsOf(second).call("next", { sequence: "orders" })).toHaveProperty("id");
    expect(idsIn(await post(second.restAddress, "/v1/next/orders"))).toHaveLength(1);
    second.child.kill("SIGINT");
    expect([await second.exited, existsSync(grpc), existsSync(rest)]).toEqual([0, false, false]);
  });

  test("fails no call and repeats no ID while one server is killed and another frozen", async () => {
    const proxy = await startProxy(fleet.servers, "--timeout", "60s");
    const { call } = stubsOf(proxy);
    const ids = new Set();
    await times(8, async (caller) => {
      for (let n = 0; n < 100; n++) {
        if (caller === 0 && n === 30) fleet.servers[0].signal("SIGKILL");
        if (caller === 0 && n === 60) fleet.servers[1].signal("SIGSTOP");
        const answer = await call("next", { sequence: "orders" });
        expect(answer).toEqual({ id: expect.any(BigInt) });
        ids.add(answer.id);
      }
    });
    expect(ids.size).toBe(800);

    await fleet.stopServers();
    if (programs.grpcurl) await until(async () => (await health(proxy)) === "NOT_SERVING");
  });
});

test.each([
  [[], /needs servers/],
  [["--server", "localhost:50051"], /would call itself/],
  [["--server", "127.0.0.1:1", "--listen", "0.0.0.0:0"], /only on loopback or a Unix socket/],
])("proxy %j is refused", async (args, message) => {
  expect(await ticketd(["proxy", ...args])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(message),
  });
});

test("a proxy's address is on this machine", async () => {
  expect(await localAddress(" 6000 ")).toEqual({ host: "127.0.0.1", port: 6000 });
  expect(await localAddress("[::1]:6000")).toEqual({ host: "::1", port: 6000 });
  for (const text of ["unix:/run/t.sock", "unix:///run/t.sock", "/run/t.sock"]) {
    expect(await localAddress(text)).toEqual({ path: "/run/t.sock" });
  }
  for (const text of [":6000", "[::]:6000", "192.0.2.1:6000"]) {
    await expect(localAddress(text)).rejects.toThrow(/only on loopback/);
  }
  await expect(localAddress(`unix:/${"x".repeat(103)}`)).rejects.toThrow(/at most 103 bytes/);
});

test.each([
  [
    [
      [7n, 1n],
      [1n, 1n],
    ],
    [1n, 2n, 7n, 8n],
  ],
  [
    [
      [2n, 2n],
      [1n, 2n],
    ],
    [1n, 2n, 3n, 4n],
  ],
])("blocks of several servers are put in order (%#)", (pairs, expected) => {
  const blocks = pairs.map(([first, step]) => ({ first, step, count: 2 }));
  const inOrder = increasing({ blocks, maxAgeMs: 0 }).blocks;
  expect(inOrder.flatMap((block) => idsOf([block]))).toEqual(expected);
});

test.skipIf(!programs.postgres)(
  "a proxy spends no ordered number on a caller that cannot wait for it",
  async () => {
    const sequences = [{ name: "tickets", ordered: {} }];
    const fleet = await Fleet.start({ nodes: 1, servers: 1, sequences });
    const [node] = fleet.nodes;
    const link = await Proxy.start(node.port);
    await fleet.setUrls([node.urlOf("ids", link.port)]);
    const { ids, call } = stubsOf(await startProxy(fleet.servers));
    const next = async () => (await call("next", { sequence: "tickets" })).id;
    await until(next);
    link.delayMs = 250;
    await next();
    const last = await next();
    for (let calls = 0; calls < 3; calls++) {
      const options = { deadline: Date.now() + 200 };
      const error = await new Promise((resolve) =>
        ids.next({ sequence: "tickets" }, new Metadata(), options, resolve),
      );
      expect(error).not.toBeNull();
    }
    expect(await next()).toBe(last + 1n);
  },
);
