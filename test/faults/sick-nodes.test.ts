// Nodes that answer, but cannot write, write slowly, or are far away.
import { renameSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, describe, expect, test } from "vitest";
import { NodeState } from "../../proto/index.js";
import { connect, Fleet, times } from "../support/fleet.js";
import { FLAWLESS, Load } from "../support/load.js";
import { markOn } from "../support/nodes.js";
import { openClient, Postgres, sql } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { farAway } from "../support/proxy.js";
import { defer, freePort, until } from "../support/resources.js";
import { slow, UNWRITABLE } from "../support/sickness.js";
import { dbFlags, ServerProcess } from "../support/ticketd.js";

const MAX_BACKENDS = 12;

describe.skipIf(!programs.postgres || !programs.openssl)("with a node that is", () => {
  let a, b, authority;
  beforeAll(async () => {
    [a, b] = await times(2, () => Postgres.create());
    authority = await b.secure();
  });

  async function sicken(sickness, url) {
    const cure = await sickness(b, url);
    let curing;
    const cureOnce = () => (curing ??= cure());
    defer(cureOnce);
    return cureOnce;
  }

  const backendsOn = (url) =>
    sql(
      b.adminUrl,
      `SELECT wait_event, query FROM pg_stat_activity
       WHERE datname = $1 AND backend_type = 'client backend' AND query NOT LIKE 'BEGIN; LOCK%'`,
      [new URL(url).pathname.slice(1)],
    );

  async function createMany(client, count, definition) {
    const names = Array.from({ length: count }, (_, at) => `s${at}`);
    for (const name of names) await client.admin.createSequence({ name, ...definition });
    return names;
  }

  test.each(Object.keys(UNWRITABLE))(
    "%s, no call fails, and the node is not up until it writes again",
    async (name) => {
      const fleet = await Fleet.within([a, b, a]);
      const { client, metric } = await fleet.serve({ reserveAheadMs: 1000 });
      await client.admin.createSequence({ name: "invoices", ordered: {} });
      const load = new Load(client, { sequences: ["default", "orders", "invoices"], pauseMs: 20 });
      const cure = await sicken(UNWRITABLE[name], fleet.urls[1]);
      const checking = fleet.tryCommand("check");
      await until(async () => (await metric("ticketd_node_up", 2)) === 0);

      // Longer than a heartbeat, which the node answers.
      const readings = new Set();
      for (const endMs = Date.now() + 2200; Date.now() < endMs; await sleep(100))
        readings.add(await metric("ticketd_node_up", 2));
      expect([...readings]).toEqual([0]);
      expect((await client.admin.getStatus()).nodes[1].problem).toMatch(/cannot write/);
      expect(await checking).toMatchObject({
        code: 1,
        stdout: expect.stringMatching(`${b.port}/\\w+ cannot write`),
      });
      await client.nextBatch("orders", 10_000);
      expect(await load.stop()).toEqual(FLAWLESS);

      const missed = await markOn(fleet.urls[0], "orders");
      await cure();
      await until(async () => (await metric("ticketd_node_up", 2)) === 1);
      await until(async () => (await markOn(fleet.urls[1], "orders")) >= missed);
    },
  );

  test.each(["locked", "without its standby"])(
    "%s and the only one, a server holds few backends, and none waits on after it",
    async (name) => {
      const fleet = await Fleet.within([b], { sequences: [] });
      const [url] = fleet.urls;
      const server = await fleet.serve();
      const names = await createMany(server.client, 20, { autoIncrement: {} });
      await sicken(UNWRITABLE[name], url);
      for (const name of names) server.client.next(name).catch(() => {});
      let most = 0;
      for (const endMs = Date.now() + 3500; Date.now() < endMs; await sleep(100))
        most = Math.max(most, (await backendsOn(url)).length);
      expect(most).toBeGreaterThan(1);
      expect(most).toBeLessThanOrEqual(MAX_BACKENDS);

      await server.close();
      await until(async () => (await backendsOn(url)).length === 0, 15_000);
    },
  );

  test("stuck in a statement, the server ends it in Postgres when it gives up", async () => {
    const fleet = await Fleet.within([a, b]);
    const { client } = await fleet.serve();
    await sicken((postgres, url) => slow(postgres, url, 20_000), fleet.urls[1]);
    await client.next("orders");
    const sleepers = async () =>
      (await backendsOn(fleet.urls[1])).filter(({ wait_event }) => wait_event === "PgSleep");
    const [{ query }] = await until(async () => (await sleepers()).length > 0 && sleepers());
    await until(async () => (await sleepers()).every((other) => other.query !== query), 10_000);
  });

  test("slow, 100 Snowflake sequences are served in time, and it is shown as slow", async () => {
    const fleet = await Fleet.within([a, b], { sequences: [] });
    const names = await fleet.onNewServer((client) => createMany(client, 100, { snowflake: {} }));
    const { client } = await fleet.serve({}, { timeoutMs: 5000 });
    await sicken(slow, fleet.urls[1]);
    const calls = await Promise.allSettled(names.map((name) => client.next(name)));
    expect(calls.flatMap(({ reason }) => reason?.message ?? [])).toEqual([]);
    await until(async () => {
      const [well, sick] = (await client.admin.getStatus()).nodes;
      return !well.slow && sick.slow && sick.state === NodeState.NODE_STATE_UP;
    });
  });

  test.each([150, 400])("%i ms away on TLS and the only live one, no call fails", async (ms) => {
    const fleet = await Fleet.within([a, b], { sequences: ["s0", "s1", "s2", "s3", "s4", "s5"] });
    const { url } = await farAway(fleet.urls[1], ms, authority);
    const { client } = await fleet.serve({ db: [a.urlOf("ids", await freePort()), url] });
    // All at once, so that some need a new connection.
    const ids = await times(6, (at) => client.nextBatch(`s${at}`, 5000));
    expect(ids.map(([first]) => first)).toEqual(Array(6).fill(2n));
    await client.next();
  });

  test("serializable by default, a reservation that waited for another does not fail", async () => {
    const fleet = await Fleet.within([b]);
    const rival = await openClient(fleet.urls[0]);
    await b.set("default_transaction_isolation", "serializable");
    defer(() => b.set("default_transaction_isolation", "read committed"));
    const { client } = await fleet.serve();
    await rival.query("BEGIN; UPDATE ticketd.sequences SET floor = 100 WHERE name = 'orders'");
    const id = client.next("orders");
    const waits = ({ wait_event }) => wait_event === "transactionid";
    await until(async () => (await backendsOn(fleet.urls[0])).some(waits));
    await rival.query("COMMIT");
    expect(await id).toBe(101n);
    expect(b.log).not.toMatch(/could not serialize/);
  });

  test("verified by a file that is missing for a moment, the server serves on", async () => {
    const fleet = await Fleet.within([b]);
    const { url, link } = await farAway(fleet.urls[0], 0, authority);
    const server = await ServerProcess.start(["serve", ...dbFlags([url])]);
    renameSync(authority, `${authority}.old`);
    defer(() => renameSync(`${authority}.old`, authority));
    const { accepted } = link;
    link.cut();
    await until(() => link.accepted > accepted || !server.running.alive);
    expect(await connect(server, { timeoutMs: 30_000 }).next("orders")).toBe(1n);
    expect(server.log).not.toMatch(/ENOENT/);
  });
});
