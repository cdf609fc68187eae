// What operators do, rightly and wrongly, as [weight, name, action].

export function commandFaults(world) {
  const { random, operator, weather, withServer } = world;
  const start = (command) => () => void command()?.then(world.spreadUrls);
  const withOffset = (command) =>
    start(() => {
      const offset = operator.pickOffset();
      return offset && command(offset);
    });
  const someOf = (hosts) => hosts.filter(() => random.chance(0.6));
  const everNodes = () => world.living().filter(({ node }) => node.row);
  const resumable = () =>
    operator.memberHosts().filter((host) => host.node.isFenced() && !host.lostCommits);

  /** It goes on saying "leaving", for as long as it runs. */
  const removeUnheard = (offset) => {
    const host = operator.hostAt(offset);
    if (host) host.missesDismissal = true;
    return operator.remove(offset);
  };

  /** It runs on, and never hears of it. One server reaches it and one survivor, and the others the rest. */
  const replaceUnheard = (offset) => {
    const host = operator.hostAt(offset);
    const side = [host, random.pick(operator.memberHosts().filter((other) => other !== host))];
    const loner = random.pick(world.servers);
    const heir = world.addHost();
    for (const server of world.servers) {
      world.network.cut(
        server.process,
        world.living().filter((other) => side.includes(other) !== (server === loner)),
      );
      if (server !== loner) server.setHosts([...operator.memberHosts(), heir]);
    }
    return operator.recover([offset, ...operator.broken()], {
      targetAt: (at) => (at === offset ? heir : world.addHost()),
      listed: () => operator.memberHosts().filter((other) => other !== host),
    });
  };

  const recoverOntoWildClock = async (offset) => {
    const host = world.addHost();
    host.process.skewMs = random.pick([-1, 1]) * 86_400_000;
    await operator.recover([offset, ...operator.broken()], {
      targetAt: (at) => (at === offset ? host : world.addHost()),
    });
    world.destroy(host);
  };

  /** Any database that ever was a node, in any role. */
  const recoverCarelessly = (offset) =>
    operator.recover([offset, ...operator.broken()], {
      targetAt: () => (random.chance(0.6) ? random.pick(everNodes()) : world.addHost()),
      listed: () => (random.chance(0.5) ? everNodes() : someOf(everNodes())),
    });

  return [
    [3, "add", start(() => (operator.membership.members.length < 5 ? operator.add() : undefined))],
    [2, "remove", withOffset((offset) => operator.remove(offset))],
    [1, "remove unheard", withOffset(removeUnheard)],
    [2, "force out", withOffset((offset) => operator.forceOut([offset, ...operator.broken()]))],
    [2, "recover", withOffset((offset) => operator.recover([offset, ...operator.broken()]))],
    [2, "replace unheard", withOffset(replaceUnheard)],
    [
      3,
      "repair",
      start(() => (operator.broken().length > 0 ? operator.recover(operator.broken()) : undefined)),
    ],
    [2, "watch", start(() => Promise.all([operator.watch(), operator.watch()]))],
    [1, "resume", start(() => (resumable().length > 0 ? operator.resume(resumable()) : undefined))],
    [1, "trust", withOffset((offset) => operator.trust(offset, random.chance(0.8)))],
    [2, "reopen", () => [world.callers, world.callers.numbers].forEach((of) => void of.reopen())],
    [1, "recover onto a wild clock", withOffset(recoverOntoWildClock)],
    [2, "recover carelessly", withOffset(recoverCarelessly)],
    [1, "add carelessly", start(() => operator.add(random.pick(everNodes()), someOf(everNodes())))],
    [1, "remove carelessly", withOffset((offset) => operator.remove(offset, someOf(everNodes())))],
    [2, "go by a former node", start(() => operator.goByFormerNode())],
    [1, "new URLs", withServer((server) => server.setHosts(world.hostsForServers()))],
    ...(weather.anchored ? [] : [[2, "new keeper", () => operator.passKeeperOn()]]),
  ];
}
