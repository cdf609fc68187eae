// A ledger of the release before, whose servers drop the fields of an entry that they do not know.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Fleet, times } from "../support/fleet.js";
import { inBrief, ledgerOf } from "../support/numbers.js";
import { Postgres, sql } from "../support/postgres.js";
import { tempDirectory, until } from "../support/resources.js";
import { Build, current } from "./build.js";
import { PREVIOUS } from "./releases.js";

const released = Build.of(PREVIOUS);

test("it is settled after the upgrade, and old servers serve it until its first import", async () => {
  const postgres = await Postgres.create();
  const fleet = Object.assign(new Fleet(), { bin: released.bin });
  await fleet.setUrls(await times(3, () => postgres.createDatabase()));
  await fleet.command("init");
  const oldServer = await fleet.addServer();
  const old = released.connect(oldServer);
  await old.admin.createSequence({ name: "invoices", gapless: {} });
  const numberOf = async (client, key, name = "invoices") =>
    (await client.assign(name, { key }, { timeoutMs: 3000 })).number;
  const isSettled = async (key) => {
    const entry = "SELECT FROM ticketd.entries WHERE key = $1";
    const rows = await Promise.all(fleet.urls.map((url) => sql(url, entry, [key])));
    return rows.every(({ length }) => length === 1);
  };
  expect([await numberOf(old, "a"), await numberOf(old, "b")]).toEqual([1n, 2n]);
  expect(await isSettled("b")).toBe(false);

  fleet.bin = current.bin;
  await fleet.command("migrate");
  const server = await fleet.addServer();
  // Nobody has asked the new server for it.
  await until(() => isSettled("b"));
  const client = current.connect(server);
  expect([await numberOf(old, "b"), await numberOf(old, "c")]).toEqual([2n, 3n]);
  expect([await numberOf(client, "c"), await numberOf(client, "d")]).toEqual([3n, 4n]);
  await until(() => isSettled("d"));
  expect([await numberOf(old, "d"), await numberOf(old, "e")]).toEqual([4n, 5n]);
  expect(inBrief(await ledgerOf(old, "invoices"))).toEqual(["1 a", "2 b", "3 c", "4 d", "5 e"]);

  const file = join(tempDirectory(), "old.csv");
  writeFileSync(file, "scope,key,number\nmoved,x,1\n");
  const importOn = ({ address }) =>
    current.run("number", "import", "invoices", "--file", file, "--server", address);
  expect(await importOn(oldServer)).toMatchObject({ code: 1 });
  expect(await numberOf(old, "f")).toBe(6n);
  expect(await importOn(server)).toMatchObject({ code: 0 });
  await client.admin.createSequence({ name: "receipts", gapless: {} });
  const refused = await Promise.allSettled([
    numberOf(old, "g"),
    numberOf(old, "g", "receipts"),
    old.findNumber("invoices", { key: "a" }, { timeoutMs: 3000 }),
  ]);
  expect(refused.map(({ status }) => status)).toEqual(Array(3).fill("rejected"));

  // The old server's other sequences go on, and a client that lists both is served.
  expect(await old.next()).toBeGreaterThan(0n);
  const both = released.connect(oldServer, server);
  for (const name of ["invoices", "receipts"]) await both.assign(name, { key: "h" });
  expect([await numberOf(client, "h"), await numberOf(client, "h", "receipts")]).toEqual([7n, 1n]);
});

test("once it is reopened, old servers are refused: they would give its lost numbers again", async () => {
  const postgres = await Postgres.create();
  const fleet = Object.assign(new Fleet(), { bin: released.bin });
  await fleet.setUrls([await postgres.createDatabase()]);
  await fleet.command("init");
  const assign = (client, key) => client.assign("invoices", { key }, { timeoutMs: 3000 });
  const first = released.connect(await fleet.addServer());
  await first.admin.createSequence({ name: "invoices", gapless: {} });
  await assign(first, "a");
  await fleet.stopServers();
  await current.mustRun("migrate", "--db", fleet.urls[0]);
  await current.mustRun("node", "recover", `1=${fleet.urls[0]}`);

  const old = released.connect(await fleet.addServer());
  fleet.bin = current.bin;
  const client = current.connect(await fleet.addServer());
  await client.admin.advanceNumbers("invoices", [], { reopen: true, confirmJump: true });
  await expect(assign(old, "b")).rejects.toThrow();
  expect((await assign(client, "b")).number).toBe(2n);
});
