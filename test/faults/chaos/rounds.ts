// A chaos run is a series of rounds, with service restored after each. Some faults are covered only
// in the absence of others, so each round says what it keeps apart.
import { setTimeout as sleep } from "node:timers/promises";
import { Postgres } from "../../support/postgres.js";
import { until } from "../../support/resources.js";
import { ON_CLIENTS, ON_LINKS, ON_NODES, ON_SERVERS, SICKNESSES, strike } from "./faults.js";
import { MIN_NODES, RESERVE_AHEAD_MS } from "./world.js";

const MAX_NODES = 5;
/** Ample for servers to bring a node that was away level with the others. */
const LEVELLING_MS = 8000;

/** Everything at once, every node included. */
function strikeAll(run) {
  const { servers, clients, nodes, links } = run.world;
  return strike(run, run.random.between(4, 10), [
    [servers, ON_SERVERS],
    [servers, ON_SERVERS],
    [clients, ON_CLIENTS],
    [[...nodes.values()], ON_NODES],
    [[...nodes.values()], SICKNESSES],
    [links, ON_LINKS],
    [links, ON_LINKS],
  ]);
}

/** Nothing that was committed is lost, so a watcher must find nothing to fence or recover. */
async function storm(run) {
  const { world } = run;
  const { version } = await world.listNodes();
  const watcher = world.startWatcher();
  await strikeAll(run);
  await world.expectService();
  watcher.child.kill("SIGTERM");
  if ((await watcher.exited) !== 0 || (await world.listNodes()).version !== version)
    throw new Error(`a watcher failed, or recovered a node that lost nothing:\n${watcher.stderr}`);
}

/** Servers forget what they knew, so that only the nodes can prevent a repeat. */
function restartServers({ world, log }) {
  log("kill every server", "at once");
  return Promise.all(world.servers.map((server) => server.restart()));
}

/** Node 1 is never given up, so every forced change has a survivor, and open worker numbers. */
const expendable = ({ world, random }) => random.pick([...world.nodes].filter(([o]) => o !== 1));

/** One node is sick and all else is well, so no call may fail. */
async function sickNode(run) {
  const { random, log } = run;
  const [offset, node] = expendable(run);
  const [name, sicken] = random.pick(Object.entries(SICKNESSES));
  log(`lone ${name}`, offset);
  const cure = await sicken(node, run);
  await sleep(random.between(4000, 8000));
  await cure();
}

/**
 * One address of each client's list leads to another cluster for a while, and no call may fail. Only
 * the client that names its cluster is started meanwhile, as the others would refuse such a list.
 */
async function stranger(run) {
  const { world, random, log } = run;
  await Promise.all(world.clients.map((client) => world.settled(client)));
  const links = world.clients.map((client) => random.pick(client.links));
  const ports = links.map(({ targetPort }) => targetPort);
  log("stranger", "in every client's list");
  for (const link of links) link.redirect(Number(world.stranger.address.split(":")[1]));
  await sleep(3000);
  const pinned = world.clients.find(({ clusterId }) => clusterId);
  (await ON_CLIENTS["kill client"](pinned, run))();
  await world.settled(pinned);
  await sleep(3000);
  links.forEach((link, at) => link.redirect(ports[at]));
}

/** A base backup is put back under running servers. Their receipts must fence the node. */
async function baseBackup(run) {
  const { world, random, log } = run;
  const [offset, node] = expendable(run);
  const putBack = await node.baseBackup();
  await sleep(random.between(RESERVE_AHEAD_MS, 2 * RESERVE_AHEAD_MS));
  log("put base backup back", offset);
  await putBack();
  for (const server of world.servers)
    await until(async () => (await server.metric("ticketd_node_fenced")) === 1, 60_000);
  await operate(run, "recover", String(offset));
}

/**
 * A snapshot is put back, and then anything may fail: the servers that hold receipts, the peers that
 * know better, and the links to both. All that is kept to is that its peers had heard of what it loses.
 */
async function rewind(run) {
  const { world, random, log } = run;
  const [offset, node] = expendable(run);
  const peers = [...world.nodes.values()].filter((peer) => peer !== node);
  log("stop node for a snapshot", offset);
  const putBack = await (random.chance(0.5) ? node.snapshot() : node.baseBackup());
  await world.expectService();
  if (random.chance(0.5)) {
    // The servers that knew what this peer missed are gone by the time that it returns.
    const away = random.pick(peers);
    log("crash node", "beside the one to be rewound");
    await away.stop("immediate");
    await sleep(random.between(2000, 5000));
    await restartServers(run);
    await away.start();
    await world.expectService();
    await sleep(LEVELLING_MS);
  }
  await sleep(random.between(2000, 6000));

  log("crash node", `${offset}, to be rewound`);
  await node.stop("immediate");
  await sleep(2000);
  const crashed = peers.filter(() => random.chance(0.5));
  const killed = world.servers.filter(() => random.chance(0.8));
  log("crash node", `${crashed.length} of its ${peers.length} peers`);
  log("kill server", `${killed.length} of ${world.servers.length}`);
  await Promise.all([
    ...crashed.map((peer) => peer.stop("immediate")),
    ...killed.map((s) => s.kill()),
  ]);
  log("put snapshot back", offset);
  await putBack();
  await Promise.all(killed.map((server) => server.start()));
  await sleep(random.between(0, 10_000));
  await Promise.all(crashed.map((peer) => peer.start()));
  await strikeAll(run);

  // It may have been fenced, or levelled before anyone could tell.
  await world.expectNoFence({ but: offset });
  for (const server of world.servers) {
    const isUp = async (at) => (await server.metric("ticketd_node_up", `offset="${at}"`)) === 1;
    for (const at of world.nodes.keys()) if (at !== offset) await until(() => isUp(at), 60_000);
  }
  await operate(run, "recover", String(offset));
}

/** For a while one server has only this node, and the node has no witness. */
async function isolate({ world, random, log }, node) {
  log("cut link", "all round one server and one node");
  const loner = random.pick(world.servers);
  const cut = world.servers.flatMap((server) =>
    [...server.links].filter(([to]) => (to === node) !== (server === loner)),
  );
  for (const [, link] of cut) link.drop("requests", "responses");
  await sleep(random.between(4000, 8000));
  return () => cut.forEach(([, link]) => link.heal());
}

/** Runs a command while servers and clients fail. Commands run one at a time. */
async function operate(run, name, ...args) {
  const { world, log } = run;
  log(`node ${name}`, args.join(" ").replace(/postgres:\S+/, "URL"));
  const faults = strike(run, 2, [
    [world.servers, ON_SERVERS],
    [world.clients, ON_CLIENTS],
  ]);
  await sleep(2000);
  await Promise.all([world.command("node", name, ...args), faults]);
}

async function add(run) {
  const { world } = run;
  if (world.nodes.size === MAX_NODES) return remove(run);
  const node = await Postgres.create();
  await operate(run, "add", node.url);
  const { nodes } = await world.listNodes();
  world.nodes.set(nodes.find(({ offset }) => !world.nodes.has(offset)).offset, node);
  await world.spreadUrls();
}

async function remove(run) {
  const { world } = run;
  if (world.nodes.size === MIN_NODES) return add(run);
  const [offset, node] = expendable(run);
  await operate(run, "remove", String(offset));
  world.nodes.delete(offset);
  await world.spreadUrls();
  await node.stop();
}

/** The node is stopped before it is replaced, so it cannot go on serving beside its heir. */
async function lose(run) {
  const { world, random, log } = run;
  const [offset, node] = expendable(run);
  const heal = await isolate(run, node);
  log("destroy node", offset);
  await node.stop("immediate");
  heal();
  world.nodes.delete(offset);
  await restartServers(run);
  if (world.nodes.size >= MIN_NODES && random.chance(0.4)) {
    await operate(run, "remove", String(offset), "--force");
  } else {
    const heir = await Postgres.create();
    await operate(run, "recover", `${offset}=${heir.url}`);
    world.nodes.set(offset, heir);
  }
  await world.spreadUrls();
}

async function restoreDump(run) {
  const { world, log } = run;
  const [offset, node] = expendable(run);
  const dump = await node.dump();
  const heal = await isolate(run, node);
  log("restore dump", offset);
  await node.restore(dump);
  heal();
  world.nodes.delete(offset);
  await restartServers(run);
  await operate(run, "recover", `${offset}=${node.url}`);
  world.nodes.set(offset, node);
}

export const ROUNDS = {
  storm,
  sickNode,
  stranger,
  baseBackup,
  rewind,
  add,
  remove,
  lose,
  restoreDump,
};

/** Shuffled, and played through again and again. */
export const DECK = [...Object.values(ROUNDS), storm, storm, storm, sickNode, rewind];
