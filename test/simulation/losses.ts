// Faults in which a node loses its identity or what it had committed, as [weight, name, action].
import { isolate, sicken } from "./faults.js";
import { lacksLedger } from "./number-callers.js";

export function lossFaults(world) {
  const { random, scheduler, network, operator, weather, withHost, expendable } = world;
  const backups = new Map();
  const backUp = () => world.living().forEach((host) => backups.set(host, host.node.backup()));
  backUp();
  const firstBackups = [...backups.values()];
  const restartSome = () =>
    world.servers.forEach((_, index) => random.chance(0.6) && world.restartServer(index));
  const repair = async () => {
    if (operator.broken().length > 0) await operator.recover(operator.broken());
    world.spreadUrls();
  };

  const putBack = (host, downMs = random.between(0, 1000)) => {
    if (!backups.has(host)) return;
    // Noted before it is forgotten, so that a later `--past` is above it.
    world.callers.noteMarks();
    world.judge.rewound(host.node.row, backups.get(host).row);
    host.node.restore(backups.get(host));
    host.lostCommits = true;
    world.restartHost(host, downMs);
  };
  const restoreDump = (host, downMs) => {
    putBack(host, downMs);
    host.node.identity += "'";
  };
  const promote = (host) => {
    host.node.timeline++;
    world.restartHost(host, random.between(0, 1000));
  };

  /** A rewind that keeps the identity is covered if a peer that answers has recorded what it loses. */
  const putSnapshotBack = (host) => {
    if (!hasRecorded(network.anchor.node, host.node, scheduler.wallMs)) return;
    if (random.chance(0.4)) sicken(world, network.anchor);
    putBack(host, random.pick([0, 500]));
    // An untrue `resume` counts as such a rewind, and so does the failover of a node wrongly trusted.
    host.lostCommits = false;
    if (random.chance(0.2)) host.node.timeline++;
    if (random.chance(0.3)) return restartSome();
    // Receipts would soon fence it. Here only a new server, which has none, can reach it.
    const fresh = random.between(0, world.servers.length - 1);
    world.restartServer(fresh);
    for (const [index, { process }] of world.servers.entries()) {
      network.cut(
        process,
        index === fresh
          ? world.living().filter((other) => other !== host && random.chance(0.5))
          : [host],
      );
    }
  };

  /** The floor is lost before any mark has passed it. */
  const advanceAndPutBack = async () => {
    await world.callers.advance(random.pick(world.servers));
    world.servers.forEach((_, index) => world.restartServer(index));
    return withHost(expendable, putSnapshotBack)();
  };

  /** No server reaches it, so it falls behind the others, and stays level with their backups. */
  const leaveBehind = () => {
    const host = random.chance(0.6) ? operator.keeper : random.pick(world.living());
    backUp();
    for (const { process } of world.servers) network.cut(process, [host]);
    return host.address;
  };

  /** If the recovery is cut short, all that a new server finds is nodes that have fallen behind. */
  const restoreBesideLaggard = async () => {
    const laggard = leaveBehind();
    await scheduler.sleep(random.between(1000, 3000));
    const host = expendable();
    if (!host) return;
    restoreDump(host, 0);
    await operator.recover(operator.broken(), {
      targetAt: (offset) => operator.hostAt(offset) ?? world.addHost(),
    });
    const others = world.living().filter((other) => other !== host && other.address !== laggard);
    for (const index of world.servers.keys()) {
      world.restartServer(index);
      network.cut(world.servers[index].process, others);
    }
    await scheduler.sleep(4000);
    network.heal();
    return host.address;
  };

  /** The hardest case: a node reserves with no witness, and then its memory of that is lost. */
  const isolateThen = (lose) => async () => {
    const host = expendable();
    if (!host) return;
    isolate(world, host);
    await scheduler.sleep(300);
    backUp();
    await scheduler.sleep(random.between(2000, 10_000));
    if (host !== operator.keeper) await lose(host);
    if (random.chance(0.5)) restartSome();
    await repair();
    if (random.chance(0.5)) restartSome();
    return host.address;
  };

  /** Such a rewind is also covered if a server shows its receipt before any other reaches the node. */
  const rewindUnderReceipt = async (host) => {
    await operator.idle();
    host.cure();
    host.shownReceipt = false;
    putBack(host);
    // Until a server has had its chance, it grants nothing that could be used.
    host.quarantined = true;
    await scheduler.sleep(4000);
    host.quarantined = false;
    if (!host.shownReceipt) host.node.identity += "'";
    if (random.chance(0.5)) network.heal();
  };

  /** No commit is lost, but no node is left to vouch for that. */
  const failOverEverywhere = async () => {
    await operator.idle();
    if (operator.broken().length > 0 || !operator.isAgreed()) return;
    const hosts = operator.memberHosts();
    if (hosts.some(({ node }) => world.judge.wasRewound(node.row))) return;
    hosts.forEach(promote);
    await operator.watch();
    if (weather.catastrophes && random.chance(0.5)) {
      for (const host of world.living()) host.node.identity += "'";
      await operator.recoverEveryOffset(hosts);
    } else {
      await operator.insist(
        async () => hosts.every(({ node }) => !node.isFenced()) || operator.resume(hosts),
      );
    }
    world.spreadUrls();
  };

  const catastrophe = async () => {
    await operator.idle();
    world.callers.noteMarks();
    world.hosts.forEach((host) => world.destroy(host));
    network.heal();
    world.judge.settingsLost();
    await operator.recoverFromBackups(firstBackups, world.callers.pastValues());
    world.spreadUrls();
  };

  return [
    [1, "back up", backUp],
    [2, "leave a node behind", leaveBehind],
    [2, "isolate and destroy", isolateThen((host) => world.destroy(host))],
    [2, "isolate and restore", isolateThen(restoreDump)],
    [2, "restore dump", withHost(expendable, restoreDump)],
    [1, "restore beside a laggard", restoreBesideLaggard],
    [2, "promote", withHost(expendable, promote)],
    [1, "destroy node", withHost(expendable, (host) => world.destroy(host))],
    ...(weather.anchored
      ? [
          [4, "put snapshot back", withHost(expendable, putSnapshotBack)],
          [1, "advance and put back", advanceAndPutBack],
        ]
      : [
          [1, "isolate and rewind", isolateThen(rewindUnderReceipt)],
          [1, "fail over everywhere", failOverEverywhere],
        ]),
    ...(world.losesEverything ? [[1, "lose everything", catastrophe]] : []),
  ];
}

function hasRecorded(peer, node, nowMs) {
  return [...node.sequences].every(([name, { definition, marks }]) =>
    node.ledgers.has(name)
      ? !lacksLedger(peer, name, node.ledgers.get(name))
      : marks.every(({ slot, mark }) => {
          const longPast = definition.maxWindowMs && mark < nowMs - 10_000;
          return longPast || peer.markOf(name, slot) >= mark;
        }),
  );
}
