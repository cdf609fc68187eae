// A chaos run is a series of rounds, with service restored after each. Some faults are covered only
// in the absence of others, so each round says what it keeps apart.
import { setTimeout as sleep } from "node:timers/promises";
import { Postgres, sql } from "../../support/postgres.js";
import { until } from "../../support/resources.js";
import { ON_CLIENTS, ON_LINKS, ON_NODES, ON_SERVERS, strike } from "./faults.js";
import { RESERVE_AHEAD_MS } from "./world.js";

const MAX_NODES = 4;

/** Everything at once, every node included. Nothing that was committed is lost. */
function storm(run) {
  const { servers, clients, nodes, links } = run.world;
  return strike(run, run.random.between(4, 10), [
    [servers, ON_SERVERS],
    [servers, ON_SERVERS],
    [clients, ON_CLIENTS],
    [[...nodes.values()], ON_NODES],
    [links, ON_LINKS],
    [links, ON_LINKS],
  ]);
}

/** Servers forget what they knew, so that only the nodes can prevent a repeat. */
function restartServers({ world, log }) {
  log("kill every server", "at once");
  return Promise.all(world.servers.map((server) => server.restart()));
}

/** What a node knows that still matters: marks, ceilings, and the windows that have not ended. */
async function boundsOn({ url }) {
  const rows = await sql(
    url,
    `SELECT name AS key, max(mark) AS bound FROM ticketd.marks JOIN ticketd.sequences ON sequence = name
       WHERE definition->>'strategy' <> 'snowflake' GROUP BY name
     UNION ALL SELECT name || ' ceiling', proposed_ceiling FROM ticketd.sequences`,
  );
  return new Map(rows.map(({ key, bound }) => [key, BigInt(bound)]));
}

/**
 * A disk snapshot is put back. Its peers must witness what it forgets and answer afterwards, so no
 * other node and no link fails until it has caught up and its forgotten windows have ended.
 */
async function snapshot(run) {
  const { world, random, log } = run;
  const [offset, node] = random.pick([...world.nodes]);
  const putBack = await node.snapshot();
  await world.expectService();
  await sleep(random.between(2000, 6000));
  const known = await boundsOn(node);
  log("put snapshot back", offset);
  await putBack();
  await restartServers(run);
  await sleep(2 * RESERVE_AHEAD_MS);
  await until(async () => {
    const bounds = await boundsOn(node);
    return [...known].every(([key, bound]) => bounds.get(key) >= bound);
  }, 120_000);
}

/** Node 1 is never given up, so every forced change has a survivor. */
const expendable = ({ world, random }) => random.pick([...world.nodes].filter(([o]) => o !== 1));

/** For a while one server has only this node, and the node has no witness. */
async function isolate({ world, random }, node) {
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
  const { nodes } = JSON.parse(await world.command("node", "list", "--json"));
  world.nodes.set(nodes.find(({ offset }) => !world.nodes.has(offset)).offset, node);
  await world.spreadUrls();
}

async function remove(run) {
  const { world } = run;
  if (world.nodes.size === 2) return add(run);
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
  if (world.nodes.size > 1 && random.chance(0.4)) {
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

export const ROUNDS = [storm, storm, storm, storm, snapshot, add, remove, lose, restoreDump];
