// The processes of a chaos run. Every link, from client to server and from server to node, goes
// through a proxy of its own.
import { randomUUID } from "node:crypto";
import { statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { EntryKind } from "../../../proto/index.js";
import { connect, times } from "../../support/fleet.js";
import { Postgres } from "../../support/postgres.js";
import { Proxy } from "../../support/proxy.js";
import { launch, launchScript, tempDirectory, until } from "../../support/resources.js";
import { BIN, dbFlags, ENV, mustTicketd, ServerProcess } from "../../support/ticketd.js";
import { GAPLESS, SEQUENCES } from "./sequences.js";

/** Short, so that every fault meets reservations in flight. */
export const RESERVE_AHEAD_MS = 4000;

/** An ordered sequence survives the loss of one node of three. */
export const MIN_NODES = 3;

async function createSequences(servers) {
  const { admin } = connect(servers, { timeoutMs: 30_000 });
  for (const [name, definition] of Object.entries(SEQUENCES)) {
    if (definition) await admin.createSequence({ name, ...definition });
  }
  await admin.createSequence({ name: GAPLESS, gapless: {} });
  return (await admin.getStatus()).clusterId;
}

/** A server of another cluster. It has the same sequences, so any ID from it would be a repeat. */
async function startStranger() {
  const { url } = await Postgres.create();
  await mustTicketd(["init", "--db", url]);
  const stranger = await ServerProcess.start(["serve", "--db", url]);
  await createSequences(stranger);
  return stranger;
}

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
    const nodes = await times(MIN_NODES, () => Postgres.create());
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
    const clusterId = await createSequences(world.servers);
    world.stranger = await startStranger();
    await world.expectService();
    world.clients = await times(3, async (at) => ({
      clusterId: at === 0 ? clusterId : undefined,
      links: await Promise.all(world.servers.map(Proxy.before)),
    }));
    world.clients.forEach((client) => world.startClient(client));
    return world;
  }

  get links() {
    return [...this.servers, ...this.clients].flatMap(({ links }) => [...links.values()]);
  }

  startClient(client) {
    client.prefix = join(this.records, String(this.clientLives.length));
    const args = [
      client.prefix,
      client.links.map(({ address }) => address).join(),
      ...(client.clusterId ? [client.clusterId] : []),
    ];
    client.running = launchScript(join(import.meta.dirname, "caller.ts"), args);
    this.clientLives.push(client.running);
  }

  /** The operator's connections are direct, and so are a watcher's. */
  get #dbFlags() {
    return dbFlags([...this.nodes.values()].map(({ url }) => url));
  }

  command(...args) {
    return mustTicketd([...args, ...this.#dbFlags]);
  }

  startWatcher() {
    return launch(process.execPath, [BIN, "node", "watch", ...this.#dbFlags], { env: ENV });
  }

  async listNodes() {
    return JSON.parse(await this.command("node", "list", "--json"));
  }

  /** A fence stays until a command lifts it, so a look after each round misses none. */
  async expectNoFence({ but } = {}) {
    const { nodes } = await this.listNodes();
    const fenced = nodes.find(
      ({ offset, state }) => offset !== but && /fenced|rewound/.test(state),
    );
    if (fenced) throw new Error(`node ${fenced.offset} lost nothing, and is ${fenced.state}`);
  }

  /** Every entry of the gapless sequence, as its judge takes them. */
  async ledger() {
    const entries = [];
    for await (const entry of connect(this.servers, { timeoutMs: 60_000 }).listNumbers(GAPLESS)) {
      const kind = EntryKind[entry.kind].replace("ENTRY_KIND_", "").toLowerCase();
      const { scope, key, number, firstNumber } = entry;
      entries.push({ scope, key, number, first: firstNumber, kind });
    }
    return entries;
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

  /** Resolves once the client's present process has an ID, and so has settled on a cluster. */
  async settled({ prefix }) {
    await until(() => statSync(`${prefix}.orders`).size > 0, 60_000);
  }

  /** Resolves once every server has every node, and serves every sequence by itself. */
  async expectService() {
    const crashed = [...this.servers, ...this.clients].find(({ running }) => !running.alive);
    if (crashed) throw new Error(`a process ended by itself:\n${crashed.running.stderr}`);
    await this.expectNoFence();
    for (const server of this.servers) {
      const client = (server.probe ??= connect(server));
      await until(async () => (await server.metric("ticketd_node_up")) === this.nodes.size, 60_000);
      for (const name of Object.keys(SEQUENCES)) await until(() => client.next(name), 60_000);
      const document = { scope: "probes", key: randomUUID() };
      await until(() => client.assign(GAPLESS, document), 60_000);
    }
  }
}
