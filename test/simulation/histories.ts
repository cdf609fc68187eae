// For the defences that others cover in nearly every run: a history in which only that one is left.
import { defineOrdered } from "../../server/core/strategies/ordered/definition.js";
import { commandsOf, copyOf, drawFresh, emptyHost, restart } from "./scenario.js";

async function drawOnce(server, name) {
  await server.draw(name, 100);
  server.process.alive = false;
}

/** The one peer that knows what a node forgot cannot write, and another answers that does not know. */
export const sickWitness = {
  nodes: 3,
  async story({ hosts: [first, sick, away], create, start, sleep, network }) {
    await create("orders", {});
    network.passDelay = 1;
    const unaware = start();
    await unaware.issuer.definitionOf("orders");
    const backup = first.node.backup();
    // So that `first` grants both times.
    for (const { node } of [sick, away]) node.reserveBlock = () => ({ refused: "unfit" });
    await drawOnce(start({ hosts: [first, sick] }), "orders");
    sick.node.readOnly = true;
    restart(first, backup);
    await sleep(5000);
    await unaware.draw("orders", 100);
  },
};

/** A rewound node and one that was away answer a round before the one that remembers. */
export const forgetfulMajority = {
  nodes: 3,
  async story({ hosts: [rewound, , knowing], start, sleep, network }) {
    network.passDelay = 1;
    const unaware = start();
    await unaware.issuer.catalog.create(defineOrdered("invoices", {}));
    await unaware.issuer.definitionOf("invoices");
    const backup = rewound.node.backup();
    await drawOnce(start({ hosts: [rewound, knowing] }), "invoices");
    knowing.writeDelayMs = 600;
    restart(rewound, backup);
    await sleep(3000);
    await unaware.draw("invoices", 100);
  },
};

/** A node has one worker number, so its successor has no other half to take. */
export const oneWorkerNumber = {
  async story(world) {
    const [first, second] = world.hosts;
    await world.create("few", { bits: { time: 41, datacenter: 0, worker: 1, counter: 1 } });
    const holder = world.start({ hosts: [second] });
    await holder.draw("few", 1);
    second.crash();
    const heir = emptyHost(world, "db3");
    await commandsOf(world).recover([[2, heir]], [], [first]);
    const taker = world.start({ hosts: [heir] });
    for (let turn = 0; turn < 5; turn++, await world.sleep(100))
      await Promise.all([taker.draw("few", 400), holder.draw("few", 400)]);
  },
};

/** A rewound node is confirmed beside a peer that knows better, which then goes away. */
export const confirmedBesideProof = {
  async story({ hosts: [first, second], create, start, sleep }) {
    await create("orders", {});
    const backup = first.node.backup();
    await drawOnce(start({ hosts: [first] }), "orders");
    start();
    await sleep(1000);
    restart(first, backup);
    await sleep(10_000);
    second.crash();
    await drawOnce(start(), "orders");
  },
};

/** A server that has no receipt follows staging's membership, and then has only production's URLs. */
export const pointedAtProduction = {
  async story(world) {
    const copies = world.hosts.map((host) => copyOf(world, host));
    const server = world.start({ hosts: copies });
    await world.sleep(8000);
    await commandsOf({ ...world, hosts: copies }).add(emptyHost(world, "db3"));
    await world.sleep(3000);
    server.setHosts(world.hosts);
    await world.sleep(3000);
    if (world.hosts.some(({ node }) => node.row.membership.version > 1))
      throw new Error("production has taken a membership from staging");
  },
};

/** Staging is recovered from backups under production's cluster id, and has one URL of production. */
export const recoveredAsItself = {
  async story(world) {
    const [, second] = world.hosts;
    const copies = world.hosts.map((host) => copyOf(world, host));
    await commandsOf({ ...world }).recover(
      copies.map((copy, at) => [at + 1, copy]),
      [],
      [],
    );
    world.start({ hosts: [copies[0], second] });
    await world.sleep(3000);
    if (second.node.row.membership.version > 1)
      throw new Error("production has taken a membership from staging");
  },
};

/** A node that was replaced runs on for one server, until its successor's numbers have opened. */
export const oldPrimary = {
  async story(world) {
    const [first, second] = world.hosts;
    const names = ["a", "b", "c", "d", "e", "f"];
    const bits = { time: 41, datacenter: 0, worker: 2, counter: 1 };
    for (const name of names) await world.create(name, { bits, maxWindowMs: 4000 });
    const heir = emptyHost(world, "db3");
    await commandsOf(world).recover([[2, heir]], [], [first]);
    await world.sleep(15_000);
    const sides = [second, heir].map((host) => world.start({ hosts: [host] }));
    await Promise.all(sides.flatMap((server) => names.map((name) => server.draw(name, 1000))));
  },
};

/** A lone node is rewound, and the one server that can prove it is the last to reach it. */
export const lateReceipt = {
  nodes: 1,
  async story({ hosts: [only], create, start, sleep, network }) {
    await create("orders", {});
    const backup = only.node.backup();
    const late = start();
    await drawFresh(late);
    network.cut(late.process, [only]);
    restart(only, backup);
    const fresh = start();
    await sleep(2000);
    await drawFresh(fresh);
  },
};

/** A node is rewound with no peer up. A server that watched it, and has no receipt, asks it so much later. */
export const idleServerAfter = (delayMs) => ({
  async story({ hosts: [first, second], create, start, sleep }) {
    await create("orders", {});
    const [idle, busy] = [start(), start()];
    await idle.issuer.definitionOf("orders");
    second.crash();
    await sleep(3000);
    const backup = first.node.backup();
    await drawOnce(busy, "orders");
    await sleep(5000);
    restart(first, backup);
    await sleep(delayMs);
    await idle.draw("orders", 100);
  },
});

/** A server that has yet to hear of a recovery levels the node that was replaced, which runs on. */
export const lateLevelling = {
  async story(world) {
    const [first, replaced] = world.hosts;
    await world.create("orders", { headroom: 10_000n });
    const late = world.start();
    await world.sleep(100);
    const heir = emptyHost(world, "db3");
    await commandsOf(world).recover([[2, heir]], [], [first]);
    const monitor = late.issuer.cluster.monitors[1];
    monitor.backlog.unread = true;
    await monitor.probe();
    await world.sleep(500);
    late.process.alive = false;
    const sides = [heir, replaced].map((host) => world.start({ hosts: [host] }));
    for (let turn = 0; turn < 10; turn++)
      await Promise.all(sides.map((server) => server.draw("orders", 1000)));
  },
};

/** A node serves alone beside a fenced peer, is put back, and is then taken for the survivor. */
export const rewoundSurvivor = (force) => ({
  async story(world) {
    const [fenced, alone] = world.hosts;
    await world.create("orders", {});
    fenced.node.timeline++;
    const backup = alone.node.backup();
    await drawOnce(world.start(), "orders");
    restart(alone, backup);
    await force(commandsOf(world), fenced, alone);
    world.network.passDelay = 1;
    // So that the survivor is the one to grant.
    fenced.node.reserveBlock = () => ({ refused: "unfit" });
    const server = world.start();
    await world.sleep(8000);
    const error = await server.draw("orders", 100);
    if (error) throw error;
  },
});
