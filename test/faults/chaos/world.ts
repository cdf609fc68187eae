// The processes of a chaos run. Every link, from client to server and from server to node, goes
// through a proxy of its own.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { connect, times } from "../../support/fleet.js";
import { Postgres } from "../../support/postgres.js";
import { Proxy } from "../../support/proxy.js";
import { launchScript, tempDirectory, until } from "../../support/resources.js";
import { dbFlags, mustTicketd, ServerProcess } from "../../support/ticketd.js";

/** Short, so that every fault meets reservations in flight. */
export const RESERVE_AHEAD_MS = 4000;

export const SEQUENCES = {
  default: undefined,
  // Few worker numbers, so that they change hands all the time.
  events: {
    snowflake: {
      bits: { time: 41, datacenter: 0, worker: 5, counter: 8 },
      maxWindow: { seconds: 4n, nanos: 0 },
    },
  },
  orders: { autoIncrement: {} },
  // Little headroom, so that its ceiling is raised again and again.
  tickets: { autoIncrement: { max: 2n ** 32n } },
};

export class World {
  /** Where the clients record their IDs. */
  records = tempDirectory();
  /** By offset. */
  nodes = new Map();
  servers = [];
  clients = [];
  /** Every client process so far, with its output. */
  clientLives = [];

  static async start() {
    const world = new World();
    const nodes = await times(2, () => Postgres.create());
    nodes.forEach((node, at) => world.nodes.set(at + 1, node));
    await world.command("init");
    world.servers = await times(3, async () => {
      const dbFile = join(tempDirectory(), "nodes.txt");
      const args = ["serve", "--db-file", dbFile, "--reserve-ahead", `${RESERVE_AHEAD_MS}ms`];
      const server = await ServerProcess.create(args, { clock: 0 });
      return Object.assign(server, { dbFile, links: new Map() });
    });
    await world.spreadUrls();
    await Promise.all(world.servers.map((server) => server.start()));
    const { admin } = connect(world.servers);
    for (const [name, definition] of Object.entries(SEQUENCES)) {
      if (definition) await admin.createSequence({ name, ...definition });
    }
    world.clients = await times(3, async () => ({
      links: await Promise.all(world.servers.map(Proxy.before)),
    }));
    world.clients.forEach((client) => world.startClient(client));
    return world;
  }

  get links() {
    return [...this.servers, ...this.clients].flatMap(({ links }) => [...links.values()]);
  }

  startClient(client) {
    const args = [
      join(this.records, String(this.clientLives.length)),
      client.links.map(({ address }) => address).join(),
      Object.keys(SEQUENCES).join(),
    ];
    client.running = launchScript(join(import.meta.dirname, "caller.ts"), args);
    this.clientLives.push(client.running);
  }

  /** The operator's connections are direct. */
  command(...args) {
    return mustTicketd([...args, ...dbFlags([...this.nodes.values()].map(({ url }) => url))]);
  }

  async spreadUrls() {
    const nodes = [...this.nodes.values()];
    for (const server of this.servers) {
      const { links, dbFile, running } = server;
      for (const node of links.keys()) if (!nodes.includes(node)) links.delete(node);
      for (const node of nodes) if (!links.has(node)) links.set(node, await Proxy.start(node.port));
      writeFileSync(dbFile, nodes.map((n) => n.urlOf("ids", links.get(n).port)).join("\n"));
      if (running?.alive) await server.reload();
    }
  }

  /** Resolves once every server has every node, and serves every sequence by itself. */
  async expectService() {
    const crashed = [...this.servers, ...this.clients].find(({ running }) => !running.alive);
    if (crashed) throw new Error(`a process ended by itself:\n${crashed.running.stderr}`);
    for (const server of this.servers) {
      const client = (server.probe ??= connect(server));
      await until(async () => (await server.metric("ticketd_node_up")) === this.nodes.size, 60_000);
      for (const name of Object.keys(SEQUENCES)) await until(() => client.next(name), 60_000);
    }
  }
}
