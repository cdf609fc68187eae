// Particular histories in which a node, or the whole cluster, has been copied.
import { expect, test } from "vitest";
import { commandsOf, copyOf, drawFresh, emptyHost, restart, scenario } from "./scenario.js";

const codesOf = ({ issuer }) => issuer.cluster.problems.list().map(({ code }) => code);

test(
  "behind a balancer that alternates between a node and its copy, neither serves until one is left",
  scenario(async (world) => {
    const { hosts, network, sleep, create, start } = world;
    await create("orders", {});
    const server = start({ hosts: [] });
    const behind = [hosts[0]];
    let turn = 0;
    const connect = (expectation) =>
      network.endpoint(server.process, behind[turn++ % behind.length]).connect(expectation);
    await server.issuer.cluster.setEndpoints([{ address: "balancer", connect }]);
    expect(await drawFresh(server)).toBeUndefined();
    behind.push(copyOf(world, hosts[0]));
    for (let second = 0; second < 40; second++, await sleep(1000)) await drawFresh(server);
    expect((await drawFresh(server)).message).toMatch(/two copies/);
    behind.pop();
    await sleep(20_000);
    expect(await drawFresh(server)).toBeUndefined();
  }, 1),
);

test(
  "a copy that has never run is not confirmed while its original serves, and is once that stops",
  scenario(async (world) => {
    const { hosts, sleep, create, start } = world;
    await create("orders", {});
    const production = start();
    await sleep(5000);
    const copy = copyOf(world, hosts[0]);
    const stray = start({ hosts: [copy, hosts[1]] });
    await sleep(30_000);
    expect([codesOf(stray), codesOf(production)]).toEqual([["copied"], []]);
    hosts[0].crash();
    await sleep(15_000);
    expect(codesOf(stray)).toEqual([]);
  }),
);

test(
  "a server with one URL of a copy that has run serves from neither side, though the original was idle",
  scenario(async (world) => {
    const { hosts, sleep, create, start } = world;
    await create("orders", {});
    const copies = hosts.map((host) => copyOf(world, host));
    start({ hosts: copies });
    await sleep(10_000);
    const mixed = start({ hosts: [hosts[0], hosts[1], copies[2]] });
    await sleep(1000);
    expect(await drawFresh(mixed)).toMatchObject({ reason: "NO_NODE" });
    expect(codesOf(mixed)).toEqual(["copied", "copied", "copied"]);
  }, 3),
);

test.each([8, 12, 25])(
  "a server on two copies that have run for %i s takes nothing from the third node, which was never copied",
  (seconds) =>
    scenario(async (world) => {
      const { hosts, sleep, create, start } = world;
      await create("orders", {});
      const production = start();
      await sleep(5000);
      const copies = hosts.slice(0, 2).map((host) => copyOf(world, host));
      start({ hosts: copies });
      await sleep(seconds * 1000);
      const mixed = start({ hosts: [...copies, hosts[2]] });
      await sleep(1000);
      expect(await drawFresh(mixed)).toMatchObject({ reason: "NO_NODE" });
      await sleep(20_000);
      expect(codesOf(production)).toEqual([]);
    }, 3)(),
);

test.each([
  [8, "every URL"],
  [12, "every URL"],
  [25, "every URL"],
  [8, "its URL alone"],
])(
  "a server of copies that have run for %i s fences no restarted original, given %s",
  (seconds, urls) =>
    scenario(async (world) => {
      const { hosts, sleep, create, start } = world;
      await create("orders", {});
      const production = start();
      await sleep(5000);
      const staging = start({ hosts: hosts.map((host) => copyOf(world, host)) });
      await sleep(seconds * 1000);
      expect(await drawFresh(staging)).toBeUndefined();
      restart(hosts[2]);
      await sleep(2000);
      staging.setHosts(urls === "every URL" ? hosts : [hosts[2]]);
      await sleep(20_000);
      expect(codesOf(production)).toEqual([]);
      expect(new Set(codesOf(staging))).toContain("copied");
    }, 3)(),
);

test(
  "a server goes over to a new lineage only once no old node answers, and one that returns is dismissed",
  scenario(async (world) => {
    const { sleep, create, start } = world;
    const [old] = world.hosts;
    await create("orders", {});
    const server = start();
    const heir = copyOf(world, old);
    const commands = commandsOf(world);
    await commands.recover([[1, heir]], [], []);
    server.setHosts([old, heir]);
    await sleep(3000);
    expect(codesOf(server)).toEqual(["rival", "rival"]);
    expect(await drawFresh(server)).toMatchObject({ reason: "NO_NODE" });
    old.up = false;
    await sleep(3000);
    expect(await drawFresh(server)).toBeUndefined();

    old.up = true;
    await sleep(3000);
    expect(old.node.row.membership.lineage).toBeUndefined();
    const { row } = heir.node;
    world.hosts = [heir, old];
    await commands.forceOut(1);
    await sleep(3000);
    expect([codesOf(server), heir.node.row]).toEqual([["removed", "names-held"], row]);
  }, 1),
);

test(
  "a recovery from backups alone takes a new cluster id, and can be run again when it is cut short",
  scenario(async (world) => {
    const { clusterId } = world.hosts[0].node.row.membership;
    const copies = world.hosts.map((host) => copyOf(world, host));
    const recover = () =>
      commandsOf(world).recover(
        copies.map((copy, at) => [at + 1, copy]),
        [],
        [],
        false,
      );
    copies[1].node.changeLineage = () => ({ refused: "unfit" });
    await expect(recover()).rejects.toThrow(/safe to run the command again/);
    delete copies[1].node.changeLineage;
    await recover();
    const ids = copies.map(({ node }) => node.row.membership.clusterId);
    expect(ids).toEqual([ids[0], ids[0]]);
    expect(ids[0]).not.toBe(clusterId);
  }),
);

test(
  "after a recovery with no survivor, a new name needs a past until new names are allowed",
  scenario(async (world) => {
    await commandsOf(world).recover([[1, copyOf(world, world.hosts[0])]], [], []);
    await expect(world.create("orders", {})).rejects.toMatchObject({ reason: "CREATION_HELD" });
    const { catalog } = world.start().issuer;
    expect([await catalog.allowNew(), await catalog.allowNew()]).toEqual([true, false]);
    await world.create("orders", {});
  }, 1),
);

test(
  "a successor takes the other half of the worker numbers, however often its recovery is cut short",
  scenario(async (world) => {
    const [first] = world.hosts;
    const heir = emptyHost(world, "db3");
    const recover = () => commandsOf(world).recover([[2, heir]], [], [first]);
    heir.node.setPhase = () => ({ refused: "unfit" });
    await expect(recover()).rejects.toThrow(/run the command again/);
    delete heir.node.setPhase;
    await recover();
    expect(first.node.row.membership.halves).toEqual({ 2: 1 });
    await recover();
    expect(first.node.row.membership.halves).toEqual({ 2: 0 });
  }),
);
