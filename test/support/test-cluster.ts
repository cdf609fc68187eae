import { connect } from "./fleet.js";
import { serve } from "./in-process.js";
import { sql } from "./postgres.js";
import { Proxy } from "./proxy.js";
import { dbFlags, mustTicketd, ticketd } from "./ticketd.js";

/** A cluster for one test: new databases in Postgres processes that the file shares. */
export class TestCluster {
  /** One node in each of `hosts`, and an auto-increment sequence of each name. */
  static async create(hosts, names = ["orders"]) {
    const cluster = new TestCluster();
    // A Postgres that an earlier test restarted has ended with that test.
    await Promise.all([...new Set(hosts)].map((host) => host.start()));
    cluster.urls = await Promise.all(hosts.map((host) => host.createDatabase()));
    await mustTicketd(["init", ...dbFlags(cluster.urls)]);
    await cluster.onNewServer(async ({ admin }) => {
      for (const name of names) await admin.createSequence({ name, autoIncrement: {} });
    });
    return cluster;
  }

  command(...args) {
    return ticketd([...args, ...dbFlags(this.urls)]);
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

  async onNewServer(work, options) {
    const server = await this.serve({ httpListen: undefined, ...options });
    return work(server.client).finally(() => server.close());
  }
}

/** The highest mark that a node holds of a sequence. */
export async function markOn(url, sequence) {
  const [{ mark }] = await sql(
    url,
    "SELECT max(mark) AS mark FROM ticketd.marks WHERE sequence = $1",
    [sequence],
  );
  return BigInt(mark ?? 0);
}

/** A URL of the same database, on verified TLS, with a round trip that takes this long. */
export async function farAway(url, roundTripMs, authorityFile) {
  const far = new URL(url);
  const link = await Proxy.start(Number(far.port));
  link.delayMs = roundTripMs / 2;
  far.port = link.port;
  return { link, url: `${far}?sslmode=verify-full&sslrootcert=${authorityFile}` };
}
