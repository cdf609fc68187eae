import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createClient } from "../../client/index.js";
import { Postgres } from "./postgres.js";
import { defer, tempDirectory } from "./resources.js";
import { dbFlags, mustTicketd, ServerProcess } from "./ticketd.js";

/** A client that is closed with the test. Servers are addresses, or things that have one. */
export function connect(servers, options) {
  const addresses = [servers].flat().map((server) => server.address ?? server);
  const client = createClient({ servers: addresses, ...options });
  defer(() => client.close());
  return client;
}

export const times = (count, make) =>
  Promise.all(Array.from({ length: count }, (_, at) => make(at)));

/** Postgres processes and servers, with the sequences `default` and `orders` (auto-increment). */
export class Fleet {
  dbFile = join(tempDirectory(), "nodes.txt");
  servers = [];

  static async start({ nodes = 2, servers = 3, settings, args = [], ...options } = {}) {
    const fleet = new Fleet();
    fleet.args = args;
    fleet.nodes = await times(nodes, () => Postgres.create(settings));
    await fleet.setUrls(fleet.nodes.map((node) => node.url));
    await fleet.command("init");
    await times(servers, () => fleet.addServer([], options));
    fleet.client = connect(fleet.servers);
    await fleet.client.admin.createSequence({ name: "orders", autoIncrement: {} });
    return fleet;
  }

  async addServer(args = [], options) {
    const all = ["serve", "--db-file", this.dbFile, ...this.args, ...args];
    const server = await ServerProcess.start(all, options);
    this.servers.push(server);
    return server;
  }

  /** Gives the running servers a new list of URLs. */
  async setUrls(urls) {
    this.urls = urls;
    writeFileSync(this.dbFile, urls.join("\n"));
    await Promise.all(this.servers.filter((s) => s.running.alive).map((s) => s.reload()));
  }

  /** Runs a command against the current list of URLs, and throws unless it exits 0. */
  command(...args) {
    return mustTicketd([...args, ...dbFlags(this.urls)]);
  }

  /** Starts whatever is not running: what a test restarted has ended with that test. */
  async revive() {
    await Promise.all(this.nodes.map((node) => node.start()));
    await Promise.all(this.servers.filter((s) => !s.running.alive).map((s) => s.start()));
  }

  stopServers() {
    return Promise.all(this.servers.map((server) => server.kill()));
  }

  startServers() {
    return Promise.all(this.servers.map((server) => server.start()));
  }
}

/** Options for a client that neither hedges nor times out within a test. */
export const PATIENT = { hedgeAfterMs: 60_000, timeoutMs: 60_000 };
