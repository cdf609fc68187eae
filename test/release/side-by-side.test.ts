import { expect, test } from "vitest";
import { current } from "../compatibility/build.js";
import { Loads, released, sequences, startOldFleet } from "../compatibility/loads.js";
import { Postgres } from "../support/postgres.js";
import { until } from "../support/resources.js";
import { dbFlags } from "../support/ticketd.js";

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

  await loads.expectFlawless(current.connect(fresh), names);
  expect(JSON.parse(await fleet.command("check", "--json"))).toMatchObject({ ok: true });
}, 240_000);
