import { once } from "node:events";
import { connect, createServer } from "node:net";
import { Postgres, sql } from "../support/postgres.js";
import { defer, freePort, until } from "../support/resources.js";

/** Postgres as a managed service offers it: one URL, which follows the primary through failovers. */
export class ManagedNode {
  static async create(settings) {
    const node = new ManagedNode();
    node.primary = await Postgres.create(settings);
    const endpoint = createServer({ noDelay: true }, (inbound) => {
      const outbound = connect({ port: node.primary.port, host: "127.0.0.1", noDelay: true });
      for (const [from, to] of [
        [inbound, outbound],
        [outbound, inbound],
      ]) {
        from.on("error", () => to.destroy()).pipe(to);
      }
    });
    const port = await freePort();
    await once(endpoint.listen(port, "127.0.0.1"), "listening");
    defer(() => void endpoint.close());
    node.url = node.primary.urlOf("ids", port);
    return node;
  }

  async addReplica({ synchronous }) {
    this.replica = await this.primary.replicate();
    if (!synchronous) return;
    await configure(this.primary, "synchronous_standby_names", "*");
    const inSync = "SELECT FROM pg_stat_replication WHERE sync_state = 'sync'";
    await until(async () => (await sql(this.primary.adminUrl, inSync)).length === 1);
  }

  /** Cuts the replica off. Resolves once it lacks marks of each of these sequences, in these slots. */
  async loseCommits(isOwnSlot, sequences) {
    await configure(this.replica, "primary_conninfo", "");
    const receivers = "SELECT FROM pg_stat_wal_receiver";
    await until(async () => (await sql(this.replica.adminUrl, receivers)).length === 0);
    const sumOn = async (sequence) => {
      const marks = await marksOn(this.primary.url);
      return marks
        .filter((row) => row.sequence === sequence && isOwnSlot(row.slot))
        .reduce((sum, { mark }) => sum + BigInt(mark), 0n);
    };
    const advances = async (sequence) => {
      const before = await sumOn(sequence);
      await until(async () => (await sumOn(sequence)) > before, 60_000);
    };
    await Promise.all(sequences.map(advances));
  }

  /** Crashes the primary, and promotes the replica. `beforeServing` gets it before the URL does. */
  async failOver(beforeServing) {
    await this.primary.stop("immediate");
    await sql(this.replica.adminUrl, "SELECT pg_promote()");
    await beforeServing?.(this.replica);
    this.primary = this.replica;
  }
}

async function configure({ adminUrl }, name, value) {
  await sql(adminUrl, `ALTER SYSTEM SET ${name} = '${value}'`);
  await sql(adminUrl, "SELECT pg_reload_conf()");
}

const marksOn = (url) => sql(url, "SELECT * FROM ticketd.marks ORDER BY sequence, slot");
