// The oldest and the newest Postgres that the README names.
import { expect, test } from "vitest";
import { Fleet } from "../support/fleet.js";
import { Ledger } from "../support/ledger.js";
import { Postgres, sql } from "../support/postgres.js";
import { installed } from "../support/programs.js";
import { until } from "../support/resources.js";

const MAJORS = [13, 18];
const SEQUENCES = ["orders", { name: "tickets", ordered: {} }];

test("a node of Postgres 13 and one of 18 serve together, and each alone", async (context) => {
  const hosts = await Promise.all(
    MAJORS.map((major) => Postgres.create({}, installed(`postgresql=${major}`, context))),
  );
  for (const [at, { url }] of hosts.entries()) {
    const [{ server_version }] = await sql(url, "SHOW server_version");
    expect(parseInt(server_version)).toBe(MAJORS[at]);
  }
  const fleet = await Fleet.within(hosts, { sequences: SEQUENCES });
  const ledgers = { default: new Ledger(), orders: new Ledger() };
  const draw = async (client) => {
    for (const [name, ledger] of Object.entries(ledgers))
      ledger.add(await client.nextBatch(name, 1000));
  };
  await fleet.onNewServer(async (client) => {
    await draw(client);
    expect(await client.nextBatch("tickets", 3)).toEqual([1n, 2n, 3n]);
  });
  for (const url of fleet.urls) await fleet.onNewServer(draw, { db: [url] });
  expect([ledgers.default.repeats(), ledgers.orders.repeats()]).toEqual([0, 0]);

  // Each is copied to the other, and comes back from a crash.
  for (const [at, url] of fleet.urls.entries())
    await fleet.command("node", "recover", `${at + 1}=${url}`);
  const { client } = await fleet.serve();
  for (const host of hosts) {
    await host.stop("immediate");
    await host.start();
    await until(async () => (await fleet.tryCommand("node", "list")).code === 0);
  }
  expect(await until(() => client.next("tickets"))).toBeGreaterThan(3n);
  expect(await client.next("orders")).toBeGreaterThan(ledgers.orders.sorted().at(-1));
});
