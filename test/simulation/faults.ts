// Each fault is [weight, name, action]. These pass by themselves, and lose nothing that was committed.
import { TICK_MS } from "./weather.js";

export function passingFaults(world) {
  const { random, network, weather, withHost, withServer } = world;
  const frail = () => random.pick(world.living().filter((host) => host !== network.anchor));
  const any = () => random.pick(world.living());
  const ticks = (most) => TICK_MS * random.between(-most, most);
  return [
    [4, "crash server", withServer((_, index) => world.restartServer(index))],
    [
      3,
      "pause server",
      withServer(({ process }) => process.pauseAfterReading(random.between(100, 15_000))),
    ],
    [
      1,
      "restore a server's image",
      withServer((server) =>
        server.restoreImage(random.between(10_100, 14_000), random.chance(0.5)),
      ),
    ],
    [
      2,
      "step server clock",
      withServer(({ process }) => (process.skewMs = ticks(random.pick([0, 8, 60, 7200])))),
    ],
    [
      2,
      "crash node",
      withHost(frail, (host) => world.restartHost(host, random.between(100, 8000))),
    ],
    [2, "freeze node", withHost(frail, (host) => host.process.pause(random.between(100, 8000)))],
    [
      1,
      "step node clock",
      withHost(frail, (host) => (host.process.skewMs = ticks(weather.wildClocks ? 60 : 4))),
    ],
    [2, "sicken node", withHost(any, (host) => sicken(world, host))],
    [
      2,
      "cut links",
      withServer(({ process }) =>
        network.cut(
          process,
          world.living().filter(() => random.chance(0.5)),
        ),
      ),
    ],
    [3, "isolate", withHost(world.expendable, (host) => isolate(world, host))],
    [1, "lose messages", () => (network.lossRate = random.pick([0.01, 0.1]))],
    [2, "heal network", () => network.heal()],
    [1, "advance", withServer((server) => void world.callers.advance(server))],
    [
      1,
      "race to update",
      () => world.servers.forEach((server) => void world.callers.update(server)),
    ],
  ];
}

/** For a while it answers reads, and fails or delays writes. */
export function sicken({ random, scheduler }, host) {
  random.pick([
    () => (host.node.readOnly = true),
    () => (host.writeError = "no space left on device"),
    () => (host.writeDelayMs = random.pick([400, 900, 3000])),
  ])();
  scheduler.after(random.between(1000, 10_000), () => host.cure());
}

/** Leaves a server with one node only, and the other servers without that node. Returns the server. */
export function isolate(world, host) {
  const loner = world.random.pick(world.servers);
  for (const server of world.servers) {
    world.network.cut(
      server.process,
      server === loner ? world.living().filter((h) => h !== host) : [host],
    );
  }
  return loner;
}
