// A standby that lags, or that serves while its primary still does.
import { expect, test } from "vitest";
import { decodeSnowflake } from "../../client/codec/index.js";
import { connect, Fleet } from "../support/fleet.js";
import { Load } from "../support/load.js";
import { sql } from "../support/postgres.js";
import { Proxy } from "../support/proxy.js";
import { defer, until } from "../support/resources.js";
import { ServerProcess, ticketd } from "../support/ticketd.js";
import { ManagedNode } from "./managed-node.js";
import { startWatcher } from "./steps.js";

const LONE_AND_TRUSTED = { Node: ManagedNode, nodes: 1, servers: 1, init: ["--trust-storage"] };

const promote = ({ adminUrl }) => sql(adminUrl, "SELECT pg_promote()");

test("with synchronous_commit=local, a trusted node gives nothing that its standby lacks", async () => {
  const fleet = await Fleet.start({
    ...LONE_AND_TRUSTED,
    settings: { synchronous_commit: "local" },
    sequences: [{ name: "tickets", ordered: {} }],
  });
  const [[node], [server], { client }] = [fleet.nodes, fleet.servers, fleet];
  await node.addReplica({ synchronous: true });
  expect(await client.next("tickets")).toBe(1n);

  await node.replica.stop();
  await expect(client.nextBatch("tickets", 3, { timeoutMs: 2000 })).rejects.toThrow();
  await server.kill();
  await node.primary.stop("immediate");
  await node.replica.start();
  await node.failOver();
  await server.start();
  expect(await until(() => client.next("tickets"))).toBe(2n);
});

test("a server says that it has met two copies, behind a balancer that alternates", async () => {
  const fleet = await Fleet.start({
    ...LONE_AND_TRUSTED,
    servers: 2,
    args: ["--reserve-ahead", "1s"],
  });
  const { primary } = fleet.nodes[0];
  const balancer = await Proxy.start(primary.port);
  await fleet.setUrls([primary.urlOf("ids", balancer.port)]);
  const load = new Load(fleet.client, { sequences: ["orders"], pauseMs: 20 });
  await load.runsOn();
  const copy = await primary.replicate();
  await promote(copy);

  Object.defineProperty(balancer, "targetPort", {
    get: () => [primary.port, copy.port][balancer.accepted % 2],
  });
  // As a balancer does, it ends connections from time to time.
  const recycling = setInterval(() => balancer.cut(), 1500);
  defer(() => clearInterval(recycling));
  const TWO_COPIES = /two (live )?copies/;
  for (const server of fleet.servers) {
    await until(() => TWO_COPIES.test(server.log));
    expect(await ticketd(["status", "--server", server.address])).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(TWO_COPIES),
    });
    await expect(connect(server).nextBatch("orders", 1_000_000)).rejects.toThrow();
  }
  expect((await load.stop()).repeats).toBe(0);
});

test("an old primary that runs on behind a partition shares no worker number with its successor", async () => {
  // The node has four numbers of each, so that two sides which chose freely would meet in some.
  const snowflake = { workers: "0-7", maxWindow: { seconds: 3n, nanos: 0 } };
  const names = Array.from({ length: 12 }, (_, at) => `events-${at}`);
  const sequences = names.map((name) => ({ name, snowflake }));
  const fleet = await Fleet.start({ Node: ManagedNode, servers: 1, sequences });
  const node = fleet.nodes[1];
  /** Draws from a server that reaches just this database, and gathers its worker numbers. */
  const sideOf = async (url) => {
    const client = connect(await ServerProcess.start(["serve", "--db", url]));
    const used = new Set();
    const draw = async (name) =>
      used.add(`${name} ${decodeSnowflake(await client.next(name)).worker}`);
    return { used, draw: () => Promise.all(names.map(draw)) };
  };
  const old = await sideOf(node.primary.url);
  await old.draw();
  await fleet.stopServers();

  await node.addReplica({ synchronous: false });
  await promote(node.replica);
  node.primary = node.replica;
  const watcher = await startWatcher(fleet);
  await until(async () => (await old.draw()) && watcher.stderr.includes('"msg":"recovered '));
  const successor = await sideOf(node.url);
  await until(async () => (await old.draw()) && successor.draw(), 60_000);

  // Through a few windows, on both sides.
  const endMs = performance.now() + 4000;
  await until(async () => {
    await Promise.all([old.draw(), successor.draw()]);
    return performance.now() > endMs;
  });
  expect(Math.min(old.used.size, successor.used.size)).toBeGreaterThanOrEqual(names.length);
  expect([...successor.used].filter((number) => old.used.has(number))).toEqual([]);
});
