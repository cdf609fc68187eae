// Faults that pass. Each strikes one part, and resolves to a function that mends it.
import { setTimeout as sleep } from "node:timers/promises";
import { slow, UNWRITABLE } from "../../support/sickness.js";

const frozen = ({ running }) => {
  running.child.kill("SIGSTOP");
  return () => running.child.kill("SIGCONT");
};

export const ON_SERVERS = {
  "kill server": async (server) => {
    await server.kill();
    return () => server.start();
  },
  "freeze server": frozen,
  "step clock": (server, { random }) => {
    server.setClock(random.pick([-3600, -30, -3, -1, 1, 3, 30, 3600]));
    return () => server.setClock(0);
  },
  "restart with a wrong clock": async (server, { random }) => {
    server.setClock(random.pick([-3600, -3, -1, 3, 3600]));
    await server.restart();
    return () => server.setClock(0);
  },
};

export const ON_CLIENTS = {
  "kill client": async (client, { world }) => {
    client.running.child.kill("SIGKILL");
    await client.running.exited;
    return () => world.startClient(client);
  },
  "freeze client": frozen,
};

export const ON_NODES = {
  "crash node": async (node) => {
    await node.stop("immediate");
    return () => node.start();
  },
  "freeze node": (node) => {
    node.freeze();
    return () => node.thaw();
  },
};

/** The node goes on answering reads. */
export const SICKNESSES = {
  "read-only node": (node) => UNWRITABLE["read-only"](node),
  "full node": (node) => UNWRITABLE.full(node),
  "locked node": (node) => UNWRITABLE.locked(node),
  "slow node": (node, { random }) => slow(node, node.url, random.between(300, 1500)),
};

export const ON_LINKS = {
  "cut link": (link, { random }) => {
    link.drop(...random.pick([["requests"], ["responses"], ["requests", "responses"]]));
    return () => link.heal();
  },
  "slow link": (link, { random }) => {
    link.delayMs = random.between(50, 700);
    return () => {
      // Bytes sent from now on would overtake those that are held.
      link.cut();
      link.delayMs = 0;
    };
  },
};

/** Strikes `count` parts, each with one of its faults, at overlapping times. All are mended after. */
export function strike(run, count, groups) {
  const { random, log } = run;
  const struck = new Set();
  const blows = Array.from({ length: count }, async () => {
    const [parts, faults] = random.pick(groups);
    const part = random.pick(parts);
    const [name, fault] = random.pick(Object.entries(faults));
    const [afterMs, forMs] = [random.between(0, 4000), random.between(300, 7000)];
    const own = run.fork();
    if (struck.has(part)) return;
    struck.add(part);
    await sleep(afterMs);
    log(name, `${parts.indexOf(part) + 1}, for ${forMs} ms`);
    const mend = await fault(part, own);
    await sleep(forMs);
    await mend();
  });
  return Promise.all(blows);
}
