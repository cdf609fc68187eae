// Particular histories in which a node is lost for good.
import { expect, test } from "vitest";
import { addNode } from "../../server/core/commands/add.js";
import { recoverNodes } from "../../server/core/commands/recover.js";
import { removeNodes } from "../../server/core/commands/remove.js";
import { MemoryNode } from "./memory-node.js";
import { Host } from "./network.js";
import { scenario } from "./scenario.js";
import { Process } from "./scheduler.js";

function commandsOf(world) {
  const runtime = new Process(world.scheduler, world.random);
  const context = { runtime, say() {} };
  const reach = (host) =>
    world.network.database(runtime, host, { sessions: [], beforeStatement() {} });
  return {
    add: (host) => addNode(reach(host), world.hosts.map(reach), context),
    forceOut: (offset) =>
      removeNodes({ offsets: [offset], force: true }, world.hosts.map(reach), context),
    /** Each target is [offset, host]. */
    recover(targets, past = [], others = world.hosts.filter(({ up }) => up)) {
      world.hosts = [...others, ...targets.map(([, host]) => host)];
      const recovery = {
        targets: new Map(targets.map(([o, host]) => [o, reach(host)])),
        past: new Map(past),
      };
      return recoverNodes(recovery, others.map(reach), context);
    },
  };
}

const emptyHost = (world, address) => new Host(address, MemoryNode, world);

test.for(["recovered", "forced out"])(
  "a sequence goes on serving when the only node that heard its creation finish is %s",
  (how) =>
    scenario(async (world) => {
      const [first, second] = world.hosts;
      await world.create("orders", { max: 6_400_000n });
      const { sequences } = second.node;
      sequences.set("orders", { ...sequences.get("orders"), serving: false, granted: 0n });
      second.crash();
      const server = world.start();
      expect(await server.draw("orders", 100)).toBeUndefined();
      server.process.alive = false;
      first.crash();
      second.up = true;

      const commands = commandsOf(world);
      await (how === "recovered"
        ? commands.recover([[1, emptyHost(world, "db3")]])
        : commands.forceOut(1));
      for (let servers = 0; servers < 5; servers++) {
        expect(await world.start().draw("orders", 100)).toBeUndefined();
      }
    })(),
);

test(
  "with no survivor, --past may be the highest ID in use, though a server still holds higher ones",
  scenario(async (world) => {
    await world.create("orders", { max: 6_400_000n });
    const backup = world.hosts[0].node.backup();
    const holder = world.start();
    let past;
    // Far more than the one headroom that a recovery skips unasked.
    while (!(past > 1_000_000n)) past = (await holder.ids("orders", 1000)).at(-1);
    await world.sleep(1000);
    for (const host of world.hosts) host.crash();

    const restored = emptyHost(world, "db3");
    restored.node.restore(backup);
    await commandsOf(world).recover(
      [
        [1, restored],
        [2, emptyHost(world, "db4")],
      ],
      [["orders", past]],
    );
    const { reserved } = holder.issuer.sequences.get("orders").status().autoIncrement;
    const held = await holder.ids("orders", Number(reserved));
    expect(held.at(-1)).toBeGreaterThan(past);
    expect((await world.start().ids("orders"))[0]).toBeGreaterThan(held.at(-1));
  }),
);

test(
  "a recovery does not take a survivor that is silent, and newer than the backups, for lost",
  scenario(async (world) => {
    const founders = [...world.hosts];
    const backups = founders.map(({ node }) => node.backup());
    const third = emptyHost(world, "db3");
    await commandsOf(world).add(third);
    for (const [at, { node }] of founders.entries()) {
      node.restore(backups[at]);
      node.identity += "'";
    }
    const recover = () =>
      commandsOf(world).recover(
        founders.map((host, at) => [at + 1, host]),
        [],
        [third],
      );
    third.crash();
    await expect(recover()).rejects.toThrow(/db3 does not answer.*may be the only surviving node/);
    third.up = true;
    await recover();
    expect(founders[0].node.row.membership.members.map(({ offset }) => offset)).toEqual([1, 2, 3]);
  }),
);
