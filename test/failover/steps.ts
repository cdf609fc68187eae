// The steps that the tests of failovers share.
import { Load } from "../support/load.js";
import { launch, until } from "../support/resources.js";
import { ENV } from "../support/ticketd.js";
import { ManagedNode } from "./managed-node.js";

/** Its worker numbers reopen 13 s after a recovery, where those of `default` take five minutes. */
const EVENTS = { name: "events", snowflake: { maxWindow: { seconds: 3n, nanos: 0 } } };

/** For `Fleet.start`: two managed nodes and two servers, with `orders` and `events` (Snowflake). */
export const MANAGED = { Node: ManagedNode, servers: 2, sequences: ["orders", EVENTS] };

export async function startLoad({ client }, sequences = ["events", "orders"]) {
  const load = new Load(client, { sequences, pauseMs: 20 });
  await load.runsOn();
  return load;
}

export async function startWatcher({ bin, dbFile }) {
  const args = [bin, "node", "watch", "--db-file", dbFile];
  const watcher = launch(process.execPath, args, { env: ENV });
  await until(() => watcher.stderr.includes('"msg":"watching"'), 90_000);
  return watcher;
}

export const addReplicas = ({ nodes }, options) =>
  Promise.all(nodes.map((node) => node.addReplica(options)));

export const failOverAll = ({ nodes }) => Promise.all(nodes.map((node) => node.failOver()));

/** Resolves once the replica of this offset lacks a block that its primary has granted. */
export const loseCommits = ({ nodes }, offset) =>
  nodes[offset - 1].loseCommits((slot) => slot === offset, ["orders"]);

/** Whether every server's gauge of nodes, such as `up` or `fenced`, is at this count. */
export async function allSee({ servers }, count, state) {
  const counts = await Promise.all(servers.map((s) => s.metric(`ticketd_node_${state}`)));
  return counts.every((seen) => seen === count);
}
