// What each client does when servers, nodes, the network or its own process fail.
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, beforeEach, describe, expect, test } from "vitest";
import { rendezvousOrder } from "../../client/failover/rendezvous.js";
import { connect, Fleet, times } from "../support/fleet.js";
import { Proxy } from "../support/proxy.js";
import { freePort, until } from "../support/resources.js";
import { Drivers, failureOf, reasonOf } from "./driver.js";
import { expectNoFailureThroughFaults, TRAFFIC_SEQUENCES, whileFrozen } from "./traffic.js";

let fleet, drivers;
beforeAll(async () => {
  drivers = new Drivers();
  fleet = await Fleet.start({ nodes: 1, servers: 3, sequences: TRAFFIC_SEQUENCES });
  // A runtime's first call loads its libraries.
  await drivers.open(fleet.servers, { timeoutMs: 60_000 });
  await drivers.each((driver) => driver.next("orders"));
});
beforeEach(() => fleet.revive());

const workerOf = (snowflakeId) => (snowflakeId >> 12n) & 1023n;

// test/release has the same behind balancers.
test("frozen, draining and killed servers fail no call", { timeout: 300_000 }, async () => {
  const servers = fleet.servers.slice(0, 2);
  await drivers.open(servers);
  await expectNoFailureThroughFaults(drivers, servers);
});

test("calls go round the servers, and a server that returns is used again", async () => {
  await drivers.open(fleet.servers);
  const reachAll = (driver) =>
    until(async () => new Set((await driver.next("default", 9)).map(workerOf)).size === 3);
  await drivers.each(reachAll);
  await fleet.servers[0].kill();
  await drivers.each((driver) => driver.next("default", 9));
  await fleet.servers[0].start();
  await drivers.each(reachAll);
});

test("with no server, a call fails and says what happened at each", async () => {
  const [frozen] = fleet.servers;
  const nobody = `127.0.0.1:${await freePort()}`;
  await whileFrozen([frozen], () =>
    drivers.each(async (driver) => {
      await driver.open(nobody);
      const refused = await failureOf(driver.next("orders"));
      expect(refused).toMatchObject({
        reason: "NO_SERVER",
        message: expect.stringContaining(nobody),
      });
      expect(await reasonOf(driver.prefetch("orders"))).toBe("NO_SERVER");
      await driver.open(frozen, { timeoutMs: 300 });
      const silent = await failureOf(driver.next("orders"));
      expect(silent).toMatchObject({
        reason: "TIMEOUT",
        message: expect.stringContaining(frozen.address),
      });
      expect(await reasonOf(driver.prefetch("orders"))).toBe("TIMEOUT");
    }),
  );
});

describe("an ordered sequence", () => {
  test("goes to the same server from every language", () =>
    drivers.each(async (driver) => {
      const proxies = await Promise.all(fleet.servers.map(Proxy.before));
      await driver.open(proxies, { hedgeAfterMs: 10_000 });
      await driver.next("tickets");
      const before = proxies.map(({ bytes }) => bytes.requests);
      await driver.next("tickets", 30);
      // The others may yet acknowledge something.
      const used = proxies.filter(({ bytes }, at) => bytes.requests - before[at] > 300);
      expect(used).toEqual(rendezvousOrder("tickets", proxies).slice(0, 1));
    }));

  test("skips no number while its node is slow", async () => {
    await drivers.open(fleet.servers, { hedgeAfterMs: 300, timeoutMs: 30_000 });
    const before = await drivers.each((driver) => driver.next("tickets", 2));
    await fleet.nodes[0].freeze();
    const during = drivers.each((driver) => driver.next("tickets"));
    // A server gives up on a node after a second.
    await sleep(700).finally(() => fleet.nodes[0].thaw());
    const ids = [before, await during, await drivers.each((driver) => driver.next("tickets"))].flat(
      2,
    );
    const lowest = ids.reduce((a, b) => (a < b ? a : b));
    expect(new Set(ids)).toEqual(new Set(ids.map((_, at) => lowest + BigInt(at))));
  });
});

test("an assign whose answer is lost is retried, and takes one number", () =>
  drivers.each(async (driver) => {
    const proxies = await Promise.all(fleet.servers.map(Proxy.before));
    const [first] = rendezvousOrder("invoices", proxies);
    const scope = `retried ${driver.name}`;
    await driver.open(proxies, { hedgeAfterMs: 20_000, timeoutMs: 30_000 });
    await driver.assign("invoices", "a", { scope });
    first.drop("responses");
    const retried = driver.assign("invoices", "b", { scope });
    await until(() => fleet.client.findNumber("invoices", { scope, key: "b" }));
    first.cut();
    expect((await retried).number).toBe("2");
    expect((await driver.assign("invoices", "c", { scope })).number).toBe("3");
  }));

describe("a stranger", () => {
  let stranger;
  beforeAll(async () => {
    stranger = await (await Fleet.within([fleet.nodes[0]])).addServer();
    // A server names its cluster once it has reached a node.
    await connect(stranger).next("orders");
  });

  test("in the list fails the calls, unless the cluster is given", () =>
    drivers.each(async (driver) => {
      const servers = [stranger, fleet.servers[0]];
      await driver.open(servers, { hedgeAfterMs: 10_000 });
      expect(await reasonOf(driver.next("orders"))).toBe("WRONG_CLUSTER");
      expect(await reasonOf(driver.prefetch("orders"))).toBe("WRONG_CLUSTER");

      // It has no such sequence, and must not be believed.
      await driver.open(servers, { clusterId: fleet.client.clusterId });
      await driver.next("tickets");
      const own = workerOf(await connect(fleet.servers[0]).next("default"));
      expect(new Set((await driver.next("default", 6)).map(workerOf))).toEqual(new Set([own]));
      await until(() => driver.stderr.includes(stranger.address));
      await driver.open(stranger, { clusterId: fleet.client.clusterId });
      expect(await reasonOf(driver.next("nope"))).toBe("WRONG_CLUSTER");
    }));

  test("that takes over the only address gives no ID", () =>
    drivers.each(async (driver) => {
      const proxy = await Proxy.before(fleet.servers[0]);
      const { targetPort } = proxy;
      await driver.open(proxy);
      await driver.next("orders");
      proxy.redirect(Number(stranger.address.split(":")[1]));
      for (const call of [driver.next, driver.next, driver.prefetch]) {
        expect(await reasonOf(call("orders"))).toBe("WRONG_CLUSTER");
      }
      proxy.redirect(targetPort);
      await driver.next("orders");
    }));
});

test("fallback servers are used only while none of the others answers", async () => {
  const [far, ...near] = fleet.servers;
  const farWorker = workerOf(await connect(far).next("default"));
  const farShare = async (driver) =>
    (await driver.next("default", 10)).filter((id) => workerOf(id) === farWorker).length / 10;
  const expectFarShare = async (share) =>
    expect(await drivers.each(farShare)).toEqual(drivers.all.map(() => share));
  const comeBack = () =>
    drivers.each((driver) => until(async () => (await farShare(driver)) === 0));

  await drivers.open(near, { fallbackServers: [far.address] });
  await expectFarShare(0);
  await whileFrozen(near, () => expectFarShare(1));
  await comeBack();
  await near[0].kill();
  await expectFarShare(0);
  await near[1].kill();
  await expectFarShare(1);
  await near[0].start();
  await comeBack();
});

test("a process that was stopped drops its cache, and an idle one keeps it", async () => {
  const idle = new Drivers();
  const takeOne = async (driver) => (await driver.prefetch("orders"))[0];
  await Promise.all(
    [drivers, idle].map((set) => set.open(fleet.servers[0], { timeoutMs: 60_000 })),
  );
  const keptBefore = await idle.each(takeOne);
  await drivers.each(takeOne);
  await whileFrozen(drivers.all, () => sleep(10_500));
  // All that the caches hold is below it.
  const line = await connect(fleet.servers[0]).next("orders");
  await drivers.each(async (driver) => expect(await takeOne(driver)).toBeGreaterThan(line));
  expect(await idle.each(takeOne)).toEqual(
    keptBefore.map((id) => expect.toSatisfy((next) => id < next && next < line)),
  );
});

test("closing fails the calls that wait, and leaves nothing running", async () => {
  await drivers.open(fleet.servers, { timeoutMs: 60_000 });
  await drivers.each(async (driver) => {
    await driver.prefetch("orders");
    expect(driver.sockets()).toBeGreaterThan(0);
  });
  await whileFrozen(fleet.servers, () =>
    drivers.each(async (driver) => {
      const calls = [
        driver.next("orders"),
        driver.prefetch("default"),
        driver.assign("invoices", "k"),
      ];
      const waiting = times(3, (at) => reasonOf(calls[at]));
      // For hedges, probes and spare connections to begin.
      await sleep(1500);
      await driver.call("close");
      expect(await waiting).toEqual(["CLOSED", "CLOSED", "CLOSED"]);
      expect(await reasonOf(driver.prefetch("orders"))).toBe("CLOSED");
      expect(await reasonOf(driver.next("orders"))).toBe("CLOSED");
      // grpc-java ends its shared threads a few seconds after their last use.
      await expect.poll(() => driver.call("running"), { timeout: 8000 }).toEqual([]);
    }),
  );
  // Some gRPC libraries keep a closed connection's socket until the peer has answered.
  await drivers.each((driver) => expect.poll(() => driver.sockets(), { timeout: 20_000 }).toBe(0));
});
