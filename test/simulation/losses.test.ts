// Particular histories in which a node is lost for good.
import { expect, test } from "vitest";
import { commandsOf, emptyHost, scenario } from "./scenario.js";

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
      // It has restarted, and may be alone.
      world.start();
      await world.sleep(7000);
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

test(
  "a node that missed its dismissal is no survivor, and the removal says that it missed it",
  scenario(async (world) => {
    const [first, second] = world.hosts;
    const commands = commandsOf(world);
    second.missesDismissal = true;
    await commands.remove(2);
    expect(commands.said.join()).toMatch(/db2 could not be told that it is no longer a node/);
    first.crash();
    const recovery = commands.recover([[1, emptyHost(world, "db3")]], [], [second]);
    await expect(recovery).rejects.toThrow(/db2 was being removed.*no survivor/);
  }),
);

test.for([86_400_000, -60_000])(
  "a database whose clock is off by %i ms is not recovered onto",
  (skewMs) =>
    scenario(async (world) => {
      const [first, second] = world.hosts;
      const { row } = first.node;
      const heir = emptyHost(world, "db3");
      heir.process.skewMs = skewMs;
      second.crash();
      await expect(commandsOf(world).recover([[2, heir]])).rejects.toThrow(
        /clock of db3 is .* that of db1/,
      );
      expect([first.node.row, heir.node.row]).toEqual([row, undefined]);
    })(),
);

test(
  "databases that never finished joining are no backup",
  scenario(async (world) => {
    const heirs = ["db3", "db4"].map((address) => emptyHost(world, address));
    heirs[0].node.migrate();
    heirs[0].node.enroll({ nodeId: "heir", membership: world.hosts[0].node.row.membership });
    const targets = heirs.map((host, at) => [at + 1, host]);
    await expect(commandsOf(world).recover(targets, [], [])).rejects.toThrow(/may lack sequences/);
  }),
);

test(
  "nodes that were replaced are not resumed while their successors are silent",
  scenario(async (world) => {
    const founders = [...world.hosts];
    for (const { node } of founders) node.timeline++;
    const heirs = ["db3", "db4"].map((address) => emptyHost(world, address));
    await commandsOf(world).recover(
      heirs.map((host, at) => [at + 1, host]),
      [],
      founders,
    );
    for (const host of heirs) host.crash();
    await expect(commandsOf(world).resume([1, 2], world.hosts)).rejects.toThrow(
      /db3 does not answer.*only surviving node/,
    );
    expect(founders.map(({ node }) => node.isFenced())).toEqual([true, true]);
  }),
);

test.for(["recovered", "forced out"])(
  "a server drops an update that was cut short, when the only node that had it is %s",
  (how) =>
    scenario(async (world) => {
      const [first, second] = world.hosts;
      await world.create("orders", {});
      const server = world.start();
      expect(await server.draw("orders", 1)).toBeUndefined();
      second.writeError = "no space left on device";
      await expect(server.issuer.catalog.update("orders", { retired: true })).rejects.toMatchObject(
        { reason: "NODE_REQUIRED" },
      );
      await world.sleep(3000);
      expect(await server.draw("orders", 1)).toMatchObject({ reason: "SEQUENCE_RETIRED" });
      first.crash();
      second.cure();

      const commands = commandsOf(world);
      await (how === "recovered"
        ? commands.recover([[1, emptyHost(world, "db3")]])
        : commands.forceOut(1));
      server.setHosts(world.hosts);
      await world.sleep(5000);
      expect(second.node.sequences.get("orders").settings).toBeUndefined();
      expect(await server.draw("orders", 1)).toBeUndefined();
    })(),
);

test(
  "a node that was replaced unheard is not accused of forgetting its successor's marks",
  scenario(async (world) => {
    const [first, replaced] = world.hosts;
    await world.create("orders", {});
    const heir = emptyHost(world, "db3");
    await commandsOf(world).recover([[2, heir]], [], [first]);
    const server = world.start();
    server.setHosts([first, heir]);
    first.writeError = "no space left on device";
    await world.sleep(3000);
    expect(await server.draw("orders", 1)).toBeUndefined();
    first.cure();
    await world.sleep(5000);
    expect(first.node.markOf("orders", 2)).toBeGreaterThan(replaced.node.markOf("orders", 2));
    server.process.alive = false;
    first.node.timeline++;

    await commandsOf(world).watch([first, replaced]);
    expect(replaced.node.rewinds).toEqual([]);
  }),
);

test.for(["an empty database", "its own database"])(
  "updates that only a forced-out node had do not undo a later one, when it comes back on %s",
  (where) =>
    scenario(async (world) => {
      const [first, second] = world.hosts;
      await world.create("orders", { max: 1_000_000n });
      const server = world.start();
      await world.sleep(1000);
      const { merge } = second.node;
      second.node.merge = () => ({ refused: "unfit" });
      await expect(
        server.issuer.catalog.update("orders", { max: 2_000_000n }),
      ).rejects.toMatchObject({ reason: "NODE_REQUIRED" });
      second.node.merge = merge;
      expect(first.node.sequences.get("orders").settings.revision).toBeGreaterThan(1);

      world.hosts = [second];
      await commandsOf(world).forceOut(1);
      server.setHosts([second]);
      await world.sleep(5000);
      await server.issuer.catalog.update("orders", { max: 3_000_000n });
      const heir = where === "its own database" ? first : emptyHost(world, "db3");
      await commandsOf(world).recover([[1, heir]], [], heir === first ? [second] : [first, second]);
      for (const { node } of [heir, second])
        expect(node.sequences.get("orders").settings.max).toBe(3_000_000n);
    })(),
);
