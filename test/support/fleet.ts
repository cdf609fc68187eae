import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createClient } from "../../client/index.js";
import { initCluster } from "../../server/core/commands/init.js";
import { databasesOf, QUIET, serve } from "./in-process.js";
import { Postgres } from "./postgres.js";
import { defer, tempDirectory } from "./resources.js";
import {
  ADMIN_TOKEN,
  BIN,
  dbFlags,
  mustTicketd,
  OWN_BIN,
  ServerProcess,
  ticketd,
} from "./ticketd.js";

/** A client that is closed with the test. Servers are addresses, or things that have one. */
export function connect(servers, options) {
  const addresses = [servers].flat().map((server) => server.address ?? server);
  const client = createClient({ servers: addresses, token: ADMIN_TOKEN, ...options });
  defer(() => client.close());
  return client;
}

export const times = (count, make) =>
  Promise.all(Array.from({ length: count }, (_, at) => make(at)));

async function createSequences({ admin }, sequences) {
  for (const one of sequences) {
    await admin.createSequence(typeof one === "string" ? { name: one, autoIncrement: {} } : one);
  }
}

/**
 * A cluster for a test. Besides `default` it has `sequences`: requests to `createSequence`, or the
 * names of auto-increment ones.
 */
export class Fleet {
  dbFile = join(tempDirectory(), "nodes.txt");
  /** The servers that are processes. */
  servers = [];
  /** Flags for each of them. */
  args = [];
  /** The release that runs its commands and its next servers. */
  bin = BIN;

  /**
   * Each node and each server is a process, so it can be killed. `Node` makes the nodes from
   * `settings`, `init` has flags for that command, and the other options go to `ServerProcess`.
   */
  static async start({
    nodes = 2,
    servers = 3,
    sequences = ["orders"],
    Node = Postgres,
    settings,
    init = [],
    args = [],
    bin = BIN,
    ...options
  } = {}) {
    const fleet = Object.assign(new Fleet(), { args, bin });
    fleet.nodes = await times(nodes, () => Node.create(settings));
    await fleet.setUrls(fleet.nodes.map((node) => node.url));
    // A process costs half a second more, so it is only for flags or for another build.
    if (init.length > 0 || bin !== OWN_BIN) await fleet.command("init", ...init);
    else await initCluster(databasesOf(fleet.urls), undefined, QUIET);
    await times(servers, () => fleet.addServer([], options));
    fleet.client = connect(fleet.servers);
    await createSequences(fleet.client, sequences);
    return fleet;
  }

  /**
   * The cheap form: each node is a new database in one of `hosts`, which tests share and may list
   * twice. It has no server until `serve` or `addServer`.
   */
  static async within(hosts, { sequences = ["orders"] } = {}) {
    const fleet = new Fleet();
    // A Postgres that an earlier test restarted has ended with that test.
    await Promise.all([...new Set(hosts)].map((host) => host.start()));
    fleet.nodes = hosts;
    await fleet.setUrls(await Promise.all(hosts.map((host) => host.createDatabase())));
    await initCluster(databasesOf(fleet.urls), undefined, QUIET);
    if (sequences.length > 0) await fleet.onNewServer((c) => createSequences(c, sequences));
    return fleet;
  }

  /** A server in this process, with a client of its own. */
  async serve(options, clientOptions) {
    const server = await serve({ db: this.urls, httpListen: 0, ...options });
    const client = connect(server, { timeoutMs: 30_000, ...clientOptions });
    const http = (path) => fetch(`http://${server.httpAddress}${path}`);
    /** The value of a node's gauge, or of the first series of that name. */
    const metric = async (name, offset) => {
      const labels = offset ? `\\{.*offset="${offset}".*\\}` : "\\S*";
      const text = await (await http("/metrics")).text();
      return Number(new RegExp(`^${name}${labels} (\\S+)$`, "m").exec(text)?.[1]);
    };
    return { ...server, client, http, metric };
  }

  /** Does `work` with the client of a server that lives for just that long. */
  async onNewServer(work, options) {
    const server = await this.serve({ httpListen: undefined, ...options });
    return work(server.client).finally(() => server.close());
  }

  /** A server that is a process. */
  async addServer(args = [], options) {
    const all = ["serve", "--db-file", this.dbFile, ...this.args, ...args];
    const server = await ServerProcess.start(all, { bin: this.bin, ...options });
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
    return mustTicketd([...args, ...dbFlags(this.urls)], { bin: this.bin });
  }

  /** As `command`, but resolves to `{ code, stdout, stderr }` however it exits. */
  tryCommand(...args) {
    return ticketd([...args, ...dbFlags(this.urls)], { bin: this.bin });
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
