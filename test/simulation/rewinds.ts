// Quiet rewinds with no regard for who could catch them, as [weight, name, action]. The judge excuses
// those that nobody could.
import { isolate } from "./faults.js";

export function rewindFaults(world) {
  const { random, scheduler, network, operator, servers } = world;
  const restartAll = () => servers.forEach((_, index) => world.restartServer(index));

  /** Lets the node work for a while, and then puts it back to where it was. */
  const rewindAfter = (meanwhile, then) => async () => {
    const host = world.expendable();
    if (!host?.node.row) return;
    const [backup, backedUpMs] = [host.node.backup(), scheduler.nowMs];
    await meanwhile(host);
    const isSameNode =
      host.node.row.nodeId === backup.row.nodeId && host.node.row.phase === backup.row.phase;
    if (!isSameNode || host.destroyed || host === operator.keeper || host.resuming) return;
    world.callers.noteMarks();
    world.judge.rewound(backup.row);
    world.excuses.rewinding(host, backedUpMs);
    host.node.restore(backup);
    if (operator.running.size > 0) world.excuses.believed([host]);
    world.restartHost(host, random.between(0, 1000));
    await then(host);
    return host.address;
  };
  const work = () => scheduler.sleep(random.between(1000, 8000));
  const peersOf = (host) => world.living().filter((other) => other !== host);
  const hide = (hosts) => servers.forEach(({ process }) => network.cut(process, hosts));

  const workAlone = async (host) => {
    isolate(world, host);
    await work();
  };
  const workWhileOneIsAway = async (host) => {
    hide([random.pick(peersOf(host))]);
    await work();
    restartAll();
    await scheduler.sleep(random.pick([0, 4000]));
  };
  const maybeRestart = () => random.chance(0.5) && restartAll();
  const restartAlone = async (host) => {
    restartAll();
    hide(peersOf(host));
    await work();
  };
  const restartBesideSome = async (host) => {
    restartAll();
    hide(peersOf(host).filter(() => random.chance(0.5)));
    await work();
  };

  /** Each peer goes on answering, and records nothing until new servers have met the rewound node. */
  const rewindBesideIdlePeers = async () => {
    const idle = [];
    const workBesideThem = async (host) => {
      for (const peer of peersOf(host)) {
        idle.push(peer);
        const mayBeFenced = peer !== operator.keeper && !peer.resuming;
        if (mayBeFenced && random.chance(0.7)) peer.node.timeline++;
        else if (random.chance(0.5)) peer.node.readOnly = true;
        else peer.writeError = "no space left on device";
      }
      await scheduler.sleep(random.between(6000, 10_000));
    };
    const meetNewServers = () => {
      restartAll();
      return work();
    };
    const address = await rewindAfter(workBesideThem, meetNewServers)();
    for (const peer of idle) peer.cure();
    return address;
  };

  return [
    [2, "rewind beside peers that record nothing", rewindBesideIdlePeers],
    [2, "rewind", rewindAfter(work, maybeRestart)],
    [1, "rewind what no peer knows", rewindAfter(workAlone, maybeRestart)],
    [2, "rewind while peers are away", rewindAfter(work, restartAlone)],
    [2, "rewind beside a latecomer", rewindAfter(workWhileOneIsAway, restartBesideSome)],
  ];
}
