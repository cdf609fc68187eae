import { highestOf, larger } from "../../server/core/protocol/records.js";

/** Clocks are off by whole ticks, so that two holders of a worker number meet in the same ID. */
export const TICK_MS = 500;

/**
 * What may go wrong in one run. No kind of weather allows everything, since some faults are covered
 * only in the absence of others; docs/testing.md says which.
 */
export const WEATHERS = [
  { name: "anchored", anchored: true, zombies: true, commands: true, snowflake: true },
  { name: "stormy", commands: true, catastrophes: true, snowflake: true },
  { name: "split", zombies: true, commands: true },
  { name: "wild clocks", wildClocks: true, snowflake: true },
];

/** The faults of a world, each as [weight, name, action]. */
export function faultsOf(world) {
  const { random, scheduler, network, operator, weather, servers } = world;
  const living = () => world.hosts.filter((host) => !host.destroyed);
  const frail = () => random.pick(living().filter((host) => host !== network.anchor));
  const expendable = () => random.pick(living().filter((host) => host !== operator.keeper));
  const withHost = (pick, action) => () => {
    const host = pick();
    if (host) action(host);
    return host?.address;
  };
  const withServer = (action) => () => {
    const index = random.between(0, servers.length - 1);
    action(servers[index], index);
    return servers[index].name;
  };
  const withOffset = (action) => () => {
    const offset = operator.pickOffset();
    if (offset) void action(offset).then(world.spreadUrls);
  };
  const ticks = (most) => TICK_MS * random.between(-most, most);
  const restart = (host, downMs) => {
    host.crash();
    scheduler.after(downMs, () => (host.up = !host.destroyed));
  };
  const backups = new Map();
  const rewind = (newIdentity) => (host) => {
    if (!backups.has(host)) return;
    // Noted before it is forgotten, so that a later `--past` is above it.
    world.highestEver(host);
    host.node.restore(backups.get(host));
    if (newIdentity) host.node.identity += "'";
    restart(host, random.between(0, 1000));
  };
  const backUp = () => living().forEach((host) => backups.set(host, host.node.backup()));
  backUp();
  const firstBackups = [...backups.values()];

  /** Leaves a server with one node only, and the other servers without that node. */
  const isolate = (host) => {
    const loner = random.pick(servers);
    for (const server of servers) {
      network.cut(server.process, server === loner ? living().filter((h) => h !== host) : [host]);
    }
  };

  /** The hardest case: a node reserves with no witness, and then its memory of that is lost. */
  const isolateThen = (lose) => async () => {
    const host = expendable();
    if (!host) return;
    backUp();
    isolate(host);
    await scheduler.sleep(random.between(2000, 10_000));
    if (host !== operator.keeper) lose(host);
    if (random.chance(0.5)) world.restartServer(random.between(0, servers.length - 1));
    if (operator.broken().length > 0) await operator.recover(operator.broken());
    world.spreadUrls();
    return host.address;
  };

  const catastrophe = async () => {
    await Promise.all(operator.running);
    let past = 0n;
    for (const host of world.hosts) {
      past = larger(past, world.highestEver(host));
      world.destroy(host);
    }
    network.heal();
    await operator.recoverFromBackups(firstBackups, new Map([["orders", past]]));
    world.spreadUrls();
  };

  const always = [
    [4, "crash server", withServer((_, index) => world.restartServer(index))],
    [3, "pause server", withServer(({ process }) => process.pause(random.between(100, 15_000)))],
    [
      2,
      "step server clock",
      withServer(({ process }) => (process.skewMs = ticks(random.pick([0, 8, 60, 7200])))),
    ],
    [2, "crash node", withHost(frail, (host) => restart(host, random.between(100, 8000)))],
    [2, "freeze node", withHost(frail, (host) => host.process.pause(random.between(100, 8000)))],
    [
      1,
      "step node clock",
      withHost(frail, (host) => (host.process.skewMs = ticks(weather.wildClocks ? 60 : 4))),
    ],
    [
      2,
      "cut links",
      withServer(({ process }) =>
        network.cut(
          process,
          living().filter(() => random.chance(0.5)),
        ),
      ),
    ],
    [3, "isolate", withHost(expendable, isolate)],
    [1, "lose messages", () => (network.lossRate = random.pick([0.01, 0.1]))],
    [2, "heal network", () => network.heal()],
    [1, "advance", withServer((server) => void world.advance(server))],
  ];
  const commands = [
    [1, "back up", backUp],
    [2, "isolate and destroy", isolateThen((host) => world.destroy(host))],
    [2, "isolate and restore", isolateThen(rewind(true))],
    [2, "restore dump", withHost(expendable, rewind(true))],
    [1, "destroy node", withHost(expendable, (host) => world.destroy(host))],
    [
      3,
      "add",
      () => void (operator.membership.members.length < 5 && operator.add().then(world.spreadUrls)),
    ],
    [2, "remove", withOffset((offset) => operator.remove(offset))],
    [1, "force out", withOffset((offset) => operator.forceOut([offset, ...operator.broken()]))],
    [2, "recover", withOffset((offset) => operator.recover([offset, ...operator.broken()]))],
    [
      3,
      "repair",
      () =>
        void (
          operator.broken().length > 0 && operator.recover(operator.broken()).then(world.spreadUrls)
        ),
    ],
    [1, "new URLs", withServer((server) => server.setHosts(world.hostsForServers()))],
  ];
  return [
    ...always,
    ...(weather.commands ? commands : []),
    ...(weather.commands && !weather.anchored
      ? [[2, "new keeper", () => operator.passKeeperOn()]]
      : []),
    ...(weather.anchored ? [[4, "put snapshot back", withHost(expendable, rewind(false))]] : []),
    // A sequence that is newer than the backups would not survive the loss of everything.
    weather.catastrophes && random.chance(0.3)
      ? [1, "lose everything", catastrophe]
      : [2, "race to create", () => servers.forEach((server) => void world.createLate(server))],
  ];
}

export function highestOn(node, name) {
  const record = node.sequences.get(name);
  return record ? highestOf(record) : 0n;
}
