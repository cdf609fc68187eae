import { expect, test } from "vitest";
import { connect, Fleet, times } from "../support/fleet.js";
import { serve, stubsOf } from "../support/in-process.js";
import { FLAWLESS, Load } from "../support/load.js";
import { nodeRow } from "../support/nodes.js";
import { Postgres, sql } from "../support/postgres.js";
import { until } from "../support/resources.js";
import { dbFlags, mustTicketd, ticketd } from "../support/ticketd.js";
import { addReplicas, allSee, failOverAll, loseCommits, MANAGED, startLoad } from "./steps.js";

test("trusted nodes with synchronous replicas are promoted at once, three times, and nobody notices", async () => {
  const fleet = await Fleet.start(MANAGED);
  const load = await startLoad(fleet, ["default", "orders"]);
  await fleet.command("node", "trust", "1", "2");
  const { membership } = await nodeRow(fleet.urls[0]);
  const probes = fleet.servers.map((server) => connect(server));

  for (let failovers = 0; failovers < 3; failovers++) {
    await addReplicas(fleet, { synchronous: true });
    await failOverAll(fleet);
    await load.runsOn();
    await until(() => allSee(fleet, 2, "up"));
    // The stubs would show a refusal that a client's retries hide.
    const newcomer = await serve({ db: fleet.urls });
    const { call } = stubsOf(newcomer);
    expect(await call("next", { sequence: "default" })).toEqual({ id: expect.any(BigInt) });
    await newcomer.close();
  }

  expect(await load.stop()).toEqual(FLAWLESS);
  expect((await nodeRow(fleet.urls[0])).membership).toEqual(membership);
  expect(fleet.servers.map(({ log }) => log).join()).not.toContain("fenced");
  const statuses = await Promise.all(probes.map(({ admin }) => admin.getStatus()));
  const reserved = statuses
    .map(({ sequences }) => sequences.find(({ name }) => name === "orders").autoIncrement.reserved)
    .reduce((sum, count) => sum + BigInt(count), 0n);
  const ids = load.ids("orders");
  const jump = ids.reduce(
    (most, id, at) => (id - (ids[at - 1] ?? 0n) > most ? id - (ids[at - 1] ?? 0n) : most),
    0n,
  );
  expect(jump).toBeLessThanOrEqual(BigInt(membership.step) * reserved);
  expect(await fleet.command("check")).toMatch(/^ok/);
});

test("a trusted node that lost commits is fenced by a running server's receipt", async () => {
  const fleet = await Fleet.start({
    ...MANAGED,
    init: ["--trust-storage"],
    args: ["--reserve-ahead", "1s"],
  });
  const load = await startLoad(fleet);
  await fleet.nodes[1].addReplica({ synchronous: false });
  await loseCommits(fleet, 2);
  await fleet.nodes[1].failOver();
  await until(() => allSee(fleet, 1, "fenced"));

  await expect(fleet.command("check")).rejects.toThrow(
    /were lost\. Run `ticketd node recover 2 --db /,
  );
  await expect(fleet.command("node", "resume", "2")).rejects.toThrow(/lost commits/);
  await expect(fleet.command("node", "trust", "2", "--undo")).rejects.toThrow(/is fenced/);
  await fleet.command("node", "recover", "2", "--trust-storage");
  await until(() => allSee(fleet, 2, "up"));
  await load.runsOn(1000);
  expect(await load.stop()).toEqual(FLAWLESS);
});

const hideWal = ({ port }, url) =>
  sql(
    `postgres://postgres@127.0.0.1:${port}${new URL(url).pathname}`,
    "REVOKE EXECUTE ON FUNCTION pg_current_wal_lsn(), pg_walfile_name(pg_lsn) FROM PUBLIC",
  );

test.each([
  ["fsync=off", { fsync: "off" }, () => {}, /has fsync=off/],
  ["no WAL functions", {}, hideWal, /refuses pg_current_wal_lsn/],
])(
  "a database with %s is refused with the cure, and serves once it is trusted",
  async (_, settings, prepare, cause) => {
    const postgres = await Postgres.create(settings);
    const [a, b, c] = await times(3, () => postgres.createDatabase());
    for (const url of [a, b, c]) await prepare(postgres, url);
    const db = dbFlags([a, b]);
    for (const command of [["init"], ["node", "add", c]]) {
      const { code, stderr } = await ticketd([...command, ...db]);
      expect([code, stderr]).toEqual([1, expect.stringMatching(cause)]);
      expect(stderr).toContain("--trust-storage");
      await mustTicketd([...command, "--trust-storage", ...db]);
    }

    const client = connect(await serve({ db: [a, b, c], reserveAheadMs: 1000 }));
    await client.admin.createSequence({ name: "orders", autoIncrement: {} });
    const load = new Load(client);
    await load.runsOn();
    const all = dbFlags([a, b, c]);
    expect((await ticketd(["node", "trust", "1", "--undo", ...all])).stderr).toMatch(cause);
    expect(await mustTicketd(["check", ...all])).toMatch(/^ok/);
    expect(await load.stop()).toEqual(FLAWLESS);
  },
);

test("a node that loses fsync or the WAL functions later is put right by `node trust`", async () => {
  const postgres = await Postgres.create();
  const urls = await times(2, () => postgres.createDatabase());
  const db = dbFlags(urls);
  await mustTicketd(["init", ...db]);
  await hideWal(postgres, urls[0]);
  await sql(postgres.adminUrl, "ALTER SYSTEM SET fsync = off");
  await sql(postgres.adminUrl, "SELECT pg_reload_conf()");
  expect((await ticketd(["check", ...db])).stdout).toMatch(/fsync=off.*ticketd node trust/);
  await mustTicketd(["node", "trust", "1", "2", ...db]);
  expect(await mustTicketd(["check", ...db])).toMatch(/^ok/);
  expect(await connect(await serve({ db: urls })).next("default")).toBeGreaterThan(0n);
});
