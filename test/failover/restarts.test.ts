// A node that restarts may have been rewound. That must cost neither a repeat nor the service.
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { connect, Fleet } from "../support/fleet.js";
import { FLAWLESS, Load } from "../support/load.js";
import { markOn } from "../support/nodes.js";
import { until } from "../support/resources.js";
import { allSee, startWatcher } from "./steps.js";

const TICKETS = { name: "tickets", ordered: {} };
/** Longer than a node waits before it may be confirmed. */
const CONFIRMING_MS = 8000;

describe("after a snapshot of a node is put back", () => {
  test("with its peers down, a new server gives no ID, and names the cures", async () => {
    const fleet = await Fleet.start({ nodes: 3, servers: 1 });
    const [server] = fleet.servers;
    // The server draws from any node, and only the one that it drew from has anything to repeat.
    const putBack = await Promise.all(fleet.nodes.map((node) => node.baseBackup()));
    const given = await fleet.client.nextBatch("orders", 200_000);
    const at = Number((given.at(-1) - 1n) % 3n);
    const peers = fleet.nodes.toSpliced(at, 1);
    await server.kill();
    await Promise.all([...peers.map((peer) => peer.stop()), putBack[at]()]);
    await server.start();

    const client = connect(server, { timeoutMs: 20_000 });
    const outcomes = () =>
      Promise.all(["orders", "default"].map((n) => client.next(n).catch((e) => e)));
    for (
      const endMs = performance.now() + CONFIRMING_MS;
      performance.now() < endMs;
      await sleep(500)
    )
      expect(await outcomes()).toMatchObject([{ reason: "NO_NODE" }, { reason: "NO_NODE" }]);
    const [{ message }] = await outcomes();
    expect(message).toContain(`ticketd node resume ${at + 1}`);
    expect(message).toContain(`ticketd node recover ${at + 1}`);

    // The first to return shows that it has lost commits, and then it is no witness for that one.
    await Promise.all(peers.map((peer) => peer.start()));
    expect(await until(() => client.next("orders"))).toBeGreaterThan(given.at(-1));
  });

  test("a peer that was away has caught up, though the server that owed it is gone", async () => {
    const fleet = await Fleet.start({ servers: 1 });
    const [[a, b], [server]] = [fleet.nodes, fleet.servers];
    const putBack = await a.baseBackup();
    await b.stop();
    const given = await fleet.client.nextBatch("orders", 5000);
    await server.restart();
    await b.start();
    await until(async () => (await markOn(b.url, "orders")) >= given.at(-1));
    // Once its peer is fenced, only its own confirmation speaks for it.
    await until(
      async () => !(await fleet.client.admin.getStatus()).nodes.some((n) => n.unconfirmed),
    );

    await server.kill();
    await putBack();
    // Each new server may ask either node first.
    for (let restarts = 0; restarts < 3; restarts++) {
      await server.restart();
      expect(await until(() => fleet.client.next("orders"))).toBeGreaterThan(given.at(-1));
    }
  });

  test("an ordered sequence goes on, though the one node that knew then stops", async () => {
    const fleet = await Fleet.start({ nodes: 3, servers: 1, sequences: [TICKETS] });
    const [[a, b, c], [server]] = [fleet.nodes, fleet.servers];
    await fleet.client.nextBatch("tickets", 10);
    const putBack = await a.baseBackup();
    await b.stop();
    const given = await until(() => fleet.client.nextBatch("tickets", 100));
    await server.kill();
    await Promise.all([b.start(), putBack()]);

    await Promise.all([server.start(), startWatcher(fleet)]);
    await sleep(CONFIRMING_MS);
    await c.stop();
    expect(await until(() => fleet.client.next("tickets"))).toBeGreaterThan(given.at(-1));
  });
});

test("with one node down for good, the other restarts, and no call fails", async () => {
  const fleet = await Fleet.start({
    servers: 2,
    sequences: ["orders", "after-fast", "after-immediate"],
  });
  const [a, b] = fleet.nodes;
  const load = new Load(fleet.client, { pauseMs: 20 });
  await load.runsOn();
  await b.stop("immediate");
  await load.runsOn(5000);

  for (const mode of ["fast", "immediate"]) {
    await a.stop(mode);
    await load.runsOn();
    await a.start();
    // A sequence that nobody has a reserve of shows when the node grants again.
    await until(() => fleet.client.next(`after-${mode}`));
    await load.runsOn();
  }
  expect(await load.stop()).toEqual(FLAWLESS);

  // The node itself knows that it is sound, so a server with no receipt may use it.
  const client = connect(await fleet.addServer());
  expect(await client.next("orders")).toBeGreaterThan(load.ids("orders").at(-1));
  expect(await client.next("default")).toBeGreaterThan(load.ids("default")[0]);
});

test("after a power cut, two nodes of three serve with nobody's help", async () => {
  const sequences = ["default", "orders", "tickets"];
  const fleet = await Fleet.start({ nodes: 3, servers: 2, sequences: ["orders", TICKETS] });
  const load = new Load(fleet.client, { sequences, pauseMs: 20 });
  await load.runsOn(1000);
  await Promise.all([fleet.stopServers(), ...fleet.nodes.map((node) => node.stop("immediate"))]);
  expect((await load.stop()).repeats).toBe(0);

  await Promise.all([fleet.startServers(), ...fleet.nodes.slice(1).map((node) => node.start())]);
  for (const server of fleet.servers) {
    const client = connect(server);
    for (const name of sequences)
      expect(await until(() => client.next(name)), name).toBeGreaterThan(load.ids(name).at(-1));
  }
  expect(await allSee(fleet, 0, "fenced")).toBe(true);

  await fleet.nodes[0].start();
  await until(async () => (await fleet.tryCommand("check")).code === 0);
});
