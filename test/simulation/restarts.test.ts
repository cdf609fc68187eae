// Particular histories in which a node restarts, and may have been rewound.
import { expect, test } from "vitest";
import { checkCluster } from "../../server/core/commands/check.js";
import { commandsOf, drawFresh, emptyHost, restart, scenario } from "./scenario.js";
import { Process } from "./scheduler.js";

const isConfirmed = ({ node }) => node.describe().enrollment.confirmed;

test(
  "a node that restarts alone under a server that watched it is confirmed, though not at once",
  scenario(async ({ hosts: [first, second], create, start, sleep }) => {
    await create("orders", {});
    const server = start();
    second.crash();
    await sleep(10_000);
    for (let restarts = 0; restarts < 2; restarts++) {
      restart(first);
      await sleep(4000);
      expect(isConfirmed(first)).toBe(false);
    }
    expect(await drawFresh(server)).toMatchObject({
      reason: "NO_NODE",
      message: expect.stringMatching(/node resume 1.*node recover 1/),
    });
    await sleep(5000);
    expect(await drawFresh(server)).toBeUndefined();
  }),
);

test(
  "an idle server does not vouch for a node that lost what a dead one was granted",
  scenario(async ({ hosts: [first, second], create, start, sleep }) => {
    await create("orders", {});
    const [idle, busy] = [start(), start()];
    second.crash();
    await sleep(3000);
    const backup = first.node.backup();
    expect(await drawFresh(busy)).toBeUndefined();
    busy.process.alive = false;
    await sleep(5000);
    restart(first, backup);
    await sleep(30_000);
    expect(await drawFresh(idle)).toMatchObject({ reason: "NO_NODE" });
  }),
);

test(
  "a server that was cut off long before a node went away does not vouch for it",
  scenario(async ({ hosts: [first, second], create, start, sleep, network }) => {
    await create("orders", {});
    const [cutOff, busy] = [start(), start()];
    second.crash();
    await sleep(3000);
    network.cut(cutOff.process, [first]);
    await sleep(20_000);
    const backup = first.node.backup();
    expect(await drawFresh(busy)).toBeUndefined();
    busy.process.alive = false;
    restart(first, backup);
    network.heal();
    await sleep(30_000);
    expect(await drawFresh(cutOff)).toMatchObject({ reason: "NO_NODE" });
  }),
);

test(
  "a lone node waits for the receipt of a server that reaches it late",
  scenario(async ({ hosts: [only], create, start, sleep, network }) => {
    await create("orders", {});
    const backup = only.node.backup();
    const late = start();
    expect(await drawFresh(late)).toBeUndefined();
    network.cut(late.process, [only]);
    restart(only, backup);
    const fresh = start();
    await sleep(2000);
    expect(await drawFresh(fresh)).toMatchObject({ reason: "NO_NODE" });
    network.heal();
    await sleep(10_000);
    expect((await drawFresh(fresh)).message).toMatch(/is fenced/);
  }, 1),
);

test(
  "after a cold start, one node of three waits for a person, and two serve",
  scenario(async (world) => {
    const { hosts, create, start, sleep } = world;
    await create("orders", {});
    for (const host of hosts) host.crash();
    hosts[0].up = true;
    const server = start();
    await sleep(20_000);
    expect(await drawFresh(server)).toMatchObject({ reason: "NO_NODE" });
    hosts[1].up = true;
    await sleep(1500);
    expect(await drawFresh(server)).toBeUndefined();
    await sleep(7000);
    expect(hosts.map(isConfirmed)).toEqual([true, true, false]);

    server.process.alive = false;
    hosts[1].crash();
    restart(hosts[0]);
    await commandsOf(world).resume([1], hosts);
    expect(await drawFresh(start())).toBeUndefined();
  }, 3),
);

test(
  "a node that was compared with every member is not fenced by a peer's mark, which fails check",
  scenario(async (world) => {
    const { hosts, create, start, sleep, network, scheduler, random } = world;
    await create("orders", {});
    const record = hosts[1].node.sequences.get("orders");
    hosts[1].node.sequences.set("orders", { ...record, marks: [{ slot: 1, mark: 999n }] });
    start();
    await sleep(3000);
    await commandsOf(world).watch(hosts);
    expect([hosts[0].node.rewinds, hosts[0].node.markOf("orders", 1)]).toEqual([[], 0n]);
    const process = new Process(scheduler, random);
    const databases = hosts.map((host) =>
      network.database(process, host, { sessions: [], beforeStatement() {} }),
    );
    expect((await checkCluster(databases, process)).problems).toMatchObject([
      { code: "forgetful", offset: 1 },
    ]);
  }),
);

test(
  "a watcher recovers a node only beside survivors that are confirmed",
  scenario(async (world) => {
    const [first, second] = world.hosts;
    const { nodeId } = second.node.row;
    second.node.timeline++;
    restart(first);
    await commandsOf(world).watch(world.hosts);
    expect(second.node.row.nodeId).toBe(nodeId);
    await commandsOf(world).resume([1], world.hosts);
    await commandsOf(world).watch(world.hosts);
    expect(second.node.row.nodeId).not.toBe(nodeId);
  }),
);

test(
  "a page that is read under a newer membership does not raise a forced-out node's ceiling",
  scenario(async (world) => {
    const [first, replaced] = world.hosts;
    await world.create("orders", {});
    const { granted } = replaced.node.sequences.get("orders");
    const server = world.start();
    await world.sleep(100);
    await commandsOf(world).recover([[2, emptyHost(world, "db3")]], [], [first]);
    expect(first.node.sequences.get("orders").granted).toBeGreaterThan(granted);
    const { cluster } = server.issuer;
    expect(cluster.membership.version).toBe(1);
    cluster.monitors[1].backlog.unread = true;
    await cluster.monitors[1].probe();
    await world.sleep(500);
    expect(replaced.node.sequences.get("orders").granted).toBe(granted);
  }),
);

test(
  "a node that was away is levelled in more sequences than a page has, and then traffic ends",
  scenario(async ({ hosts: [first, second], create, start, sleep, statements }) => {
    await create("orders", {});
    const record = first.node.sequences.get("orders");
    for (let at = 0; at < 1200; at++) {
      const definition = { ...record.definition, name: `s${at}` };
      first.node.sequences.set(definition.name, {
        ...record,
        definition,
        marks: [{ slot: 1, mark: 7n }],
      });
    }
    start();
    await sleep(10_000);
    expect(second.node.sequences).toEqual(first.node.sequences);
    statements.length = 0;
    await sleep(600_000);
    expect(statements).toEqual([]);
  }),
);
