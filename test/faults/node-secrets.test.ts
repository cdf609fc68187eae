// A template's key and a database's password, in the places where others can read along.
import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { connect, Fleet } from "../support/fleet.js";
import { openClient, PASSWORD, Postgres, sql } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { until } from "../support/resources.js";
import { dbFlags, ServerProcess } from "../support/ticketd.js";

const secret = Buffer.from("a key that nobody else may read.");
const KEY = secret.toString("hex");
const customers = { name: "customers", autoIncrement: {}, template: "cus_{secret62:11}" };

/** The text, and whatever it holds in base64. */
const readable = (text) =>
  text + (text.match(/[\w+/]{40,}/g) ?? []).map((word) => Buffer.from(word, "base64"));

describe.skipIf(!programs.postgres)("secrets", () => {
  test("a statement that waits and fails shows no key in Postgres's log or activity", async () => {
    const settings = { track_activity_query_size: 100_000 };
    const fleet = await Fleet.start({ nodes: 1, servers: 1, sequences: [], settings });
    const [[node], [server]] = [fleet.nodes, fleet.servers];
    const holder = await openClient(node.url);
    await holder.query("BEGIN; LOCK ticketd.changes IN SHARE MODE");
    const creating = connect(server, { timeoutMs: 3000 })
      .admin.createSequence(customers, { secret })
      .catch((error) => error);
    const waiting = "SELECT query FROM pg_stat_activity WHERE wait_event_type = 'Lock'";
    const [{ query }] = await until(async () => {
      const rows = await sql(node.adminUrl, waiting);
      return rows.length > 0 && rows;
    });
    const { message } = await creating;
    await until(() => node.log.includes("ticketd.merge("));
    expect(query).toContain("ticketd.merge(");
    for (const text of [query, node.log, server.log, message])
      expect(readable(text)).not.toContain(KEY);

    await holder.query("COMMIT");
    await until(() => fleet.client.admin.createSequence(customers, { secret }));
    expect(Buffer.from(await fleet.client.admin.getSecret("customers"))).toEqual(secret);
  });

  test("the key is not sent again with a floor, a ceiling or a reservation", async () => {
    const fleet = await Fleet.start({ nodes: 1, servers: 1, sequences: [] });
    const [{ client }, [node]] = [fleet, fleet.nodes];
    await client.admin.createSequence(customers, { secret });
    await node.set("log_statement", "all");
    await client.admin.advanceSequence("customers", 2n ** 50n);
    expect((await client.nextText("customers")).id).toBeGreaterThan(2n ** 50n);
    await until(() => /ticketd\.merge\([^]*ticketd\.reserve_block\(/.test(node.log));
    expect(node.log).not.toMatch(/ticketd\.merge\(.*\$1/);
    expect(readable(node.log)).not.toContain(KEY);
  });

  test.runIf(process.platform === "linux")(
    "a server's command line loses its password",
    async () => {
      const fleet = await Fleet.within([await Postgres.create()], { sequences: [] });
      const server = await ServerProcess.start(["serve", ...dbFlags(fleet.urls)]);
      const line = readFileSync(`/proc/${server.running.child.pid}/cmdline`, "utf8");
      expect(line).toContain("serve");
      expect(line).not.toContain(PASSWORD);
    },
  );
});
