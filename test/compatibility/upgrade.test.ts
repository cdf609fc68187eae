// Both promises at once: a fleet that is upgraded while it serves.
import { expect, test } from "vitest";
import { Fleet } from "../support/fleet.js";
import { Ledger } from "../support/ledger.js";
import { FLAWLESS, Load } from "../support/load.js";
import { Postgres } from "../support/postgres.js";
import { launch, until } from "../support/resources.js";
import { dbFlags, ENV } from "../support/ticketd.js";
import { Build, current } from "./build.js";
import { PREVIOUS, RELEASES } from "./releases.js";

const released = Build.of(PREVIOUS);
const EVENTS = { name: "events", snowflake: { maxWindow: { seconds: 2n, nanos: 0 } } };
const SEQUENCES = ["orders", EVENTS, { name: "tickets", ordered: {} }];
const sequences = ["default", "orders", "events", "tickets"];

/** With so short a reserve, servers keep going back to the nodes. */
const startOldFleet = (servers) =>
  Fleet.start({
    bin: released.bin,
    nodes: 3,
    servers,
    sequences: SEQUENCES,
    args: ["--reserve-ahead", "1s"],
  });

/** Loads that are judged together. */
class Loads {
  #all = [];

  add(build, servers, names = sequences) {
    this.#all.push(new Load(build.connect(...servers), { sequences: names, pauseMs: 30 }));
  }

  /** Resolves once each of these servers has been back to the nodes, and every caller was served. */
  async runOn(servers) {
    const reservations = (server) => server.metric('ticketd_reservations_total{sequence="events"');
    for (const server of servers) {
      const before = await reservations(server);
      await until(async () => (await reservations(server)) > before + 1);
    }
    await Promise.all(this.#all.map((load) => load.runsOn()));
  }

  async expectFlawless(names = sequences) {
    const outcomes = await Promise.all(this.#all.map((load) => load.stop()));
    expect(outcomes).toEqual(outcomes.map(() => FLAWLESS));
    for (const name of names) {
      const ledger = new Ledger();
      for (const load of this.#all) ledger.add(load.ids(name));
      expect(ledger.repeats(), name).toBe(0);
    }
  }
}

test("a rolling upgrade, in the changelog's order, fails no call of either client", async () => {
  const fleet = await startOldFleet(3);
  const watch = ({ bin }) =>
    launch(process.execPath, [bin, "node", "watch", "--db-file", fleet.dbFile], { env: ENV });
  const oldWatcher = watch(released);
  const loads = new Loads();
  for (const build of [released, current]) loads.add(build, fleet.servers);
  await loads.runOn(fleet.servers);
  const { version } = await released.json("node", "list", "--db-file", fleet.dbFile);
  expect(version).toBeTypeOf("number");

  oldWatcher.child.kill("SIGTERM");
  await oldWatcher.exited;
  const watcher = watch(current);
  await loads.runOn(fleet.servers);
  fleet.bin = current.bin;
  await fleet.command("migrate");
  await loads.runOn(fleet.servers);
  for (const server of fleet.servers) {
    expect(await server.stop()).toBe(0);
    server.bin = current.bin;
    await server.start();
    await until(async () => (await server.http("/readyz")).ok);
    await loads.runOn([server]);
  }

  await loads.expectFlawless();
  expect(watcher.alive).toBe(true);
  expect(JSON.parse(await fleet.command("check", "--json"))).toMatchObject({ ok: true });
  // No node was fenced and recovered on the way.
  expect(JSON.parse(await fleet.command("node", "list", "--json"))).toMatchObject({ version });
}, 240_000);

test("old and new servers serve side by side, while nodes restart and change", async () => {
  const fleet = await startOldFleet(1);
  const [old] = fleet.servers;
  // Each client has one server, so that no failover hides a server that has stopped serving. Their
  // ordered calls would only race.
  const names = sequences.filter((name) => name !== "tickets");
  const loads = new Loads();
  loads.add(current, [old], names);
  fleet.bin = current.bin;
  await fleet.command("migrate");

  // An old server may also be started after the migration, as in a rollback.
  const fresh = await fleet.addServer();
  const rolledBack = await fleet.addServer([], { bin: released.bin });
  loads.add(released, [fresh], names);
  loads.add(released, [rolledBack], names);
  let lastTicket = 0n;
  const clients = fleet.servers.map((server) => released.connect(server));
  const allServe = async () => {
    await loads.runOn(fleet.servers);
    for (const client of clients) {
      const ticket = await client.next("tickets");
      expect(ticket).toBeGreaterThan(lastTicket);
      lastTicket = ticket;
    }
  };
  await allServe();

  await fleet.nodes[0].stop("immediate");
  await allServe();
  await fleet.nodes[0].start();
  await until(async () => (await fleet.tryCommand("check")).code === 0);

  // New commands write memberships with fields that an old server does not know.
  const { url } = await Postgres.create();
  const members = fleet.urls;
  await fleet.setUrls([...members, url]);
  await current.mustRun("node", "add", url, ...dbFlags(members));
  await fleet.command("node", "remove", "1");
  await fleet.setUrls(fleet.urls.slice(1));
  await allServe();

  await loads.expectFlawless(names);
  expect(JSON.parse(await fleet.command("check", "--json"))).toMatchObject({ ok: true });
}, 240_000);

test("a server of schema 1 is turned away by migrated nodes", async () => {
  const first = Build.of(RELEASES.find(({ schema }) => schema === 1));
  const db = ["--db", (await Postgres.create()).url];
  await first.mustRun("init", ...db);
  const running = first.connect(await first.startServer("serve", ...db));
  for (const name of ["used", "unused"])
    await running.admin.createSequence({ name, autoIncrement: {} });
  await running.next("used");
  await current.mustRun("migrate", ...db);

  await expect(running.next("unused", { timeoutMs: 3000 })).rejects.toThrow();
  await expect(first.startServer("serve", ...db)).rejects.toThrow("Upgrade ticketd");
  const server = await current.startServer("serve", ...db);
  expect(await current.connect(server).next("unused")).toBe(1n);
});
