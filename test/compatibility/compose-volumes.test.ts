import { expect, test } from "vitest";
import { ADMIN_TOKEN, NODES, SERVERS } from "../../tools/demo/compose-file.js";
import { startLocal } from "../../tools/demo/local-driver.js";
import { connect } from "../support/fleet.js";
import { dbFlags } from "../support/ticketd.js";
import { Build, current } from "./build.js";
import { RELEASES } from "./releases.js";

test("docker-compose.yml comes up on the two volumes of release 0.1.0, and again after that", async () => {
  const released = Build.of(RELEASES.find(({ version }) => version === "0.1.0"));
  let urls, given;
  const driver = await startLocal(async (urlOf) => {
    urls = NODES.map(urlOf);
    const db = dbFlags(urls.slice(0, 2));
    await released.mustRun("init", ...db);
    const server = await released.startServer("serve", ...db);
    const client = released.connect(server);
    await client.admin.createSequence({ name: "orders", autoIncrement: {} });
    given = await client.nextBatch("orders", 1000);
    await server.kill();
  });
  // Every `docker compose up` runs it.
  await driver.mend("init");

  const db = dbFlags(urls);
  const { nodes } = await current.json("node", "list", ...db);
  expect(nodes.map(({ offset }) => offset)).toEqual([1, 2, 3]);
  expect(await current.json("check", ...db)).toMatchObject({ ok: true });
  const client = connect(SERVERS.map(driver.addressOf), { token: ADMIN_TOKEN, timeoutMs: 30_000 });
  expect(await client.next("orders")).toBeGreaterThan(given.at(-1));
  await client.admin.createSequence({ name: "invoices", ordered: {} });
  await driver.kill(NODES[0]);
  expect(await client.next("invoices")).toBeGreaterThan(0n);
}, 240_000);
