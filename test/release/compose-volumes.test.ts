import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { ADMIN_TOKEN, NODES, SERVERS } from "../../tools/demo/compose-file.js";
import { startLocal } from "../../tools/demo/local-driver.js";
import { connect } from "../support/fleet.js";
import { freePort, launch, until } from "../support/resources.js";
import { dbFlags, ENV, NO_TOKEN, ServerProcess } from "../support/ticketd.js";
import { Build, current } from "../compatibility/build.js";
import { RELEASES } from "../compatibility/releases.js";

test.for(RELEASES)(
  "docker-compose.yml comes up on the volumes of release $version, and again after that",
  { timeout: 240_000 },
  async (release) => {
    const released = Build.of(release);
    const { services } = parse(readFileSync(join(released.root, "docker-compose.yml"), "utf8"));
    const volumes = NODES.filter((name) => name in services);
    let urls, given, link;
    const driver = await startLocal(async (urlOf) => {
      urls = NODES.map(urlOf);
      const db = dbFlags(volumes.map(urlOf));
      await released.mustRun("init", ...db);
      const server = await ServerProcess.start(["serve", ...db], {
        bin: released.bin,
        env: NO_TOKEN,
      });
      const client = released.connect(server);
      await client.admin.createSequence({ name: "orders", autoIncrement: {} });
      given = await client.nextBatch("orders", 1000);
      link = await shortenWith(released, {
        CODE_KEY: services.shortener.environment.CODE_KEY,
        DATABASE_URL: urlOf("links-db"),
        TICKETD_SERVER: server.address,
      });
      await server.kill();
    });
    // Every `docker compose up` runs it.
    await driver.mend("init");

    const db = dbFlags(urls);
    const { nodes } = await current.json("node", "list", ...db);
    expect(nodes.map(({ offset }) => offset)).toEqual([1, 2, 3]);
    expect(await current.json("check", ...db)).toMatchObject({ ok: true });
    const client = connect(SERVERS.map(driver.addressOf), {
      token: ADMIN_TOKEN,
      timeoutMs: 30_000,
    });
    expect(await client.next("orders")).toBeGreaterThan(given.at(-1));
    const followed = await until(() =>
      fetch(`http://${driver.addressOf("shortener")}/${link.code}`, { redirect: "manual" }),
    );
    expect(followed.headers.get("location")).toBe(link.longUrl);
    await client.admin.createSequence({ name: "invoices", ordered: {} });
    await driver.kill(NODES[0]);
    expect(await client.next("invoices")).toBeGreaterThan(0n);
  },
);

/** Stores one link through a release's own URL shortener. */
async function shortenWith({ root }, variables) {
  const LISTEN = `127.0.0.1:${await freePort()}`;
  const env = { ...ENV, ...variables, LISTEN };
  const running = launch(process.execPath, ["dist/examples/url-shortener.js"], { cwd: root, env });
  const body = JSON.stringify({ longUrl: "https://example.com/stored" });
  const url = `http://${LISTEN}/api/v1/data/shorten`;
  const link = await (await until(() => fetch(url, { method: "POST", body }))).json();
  running.child.kill("SIGKILL");
  return link;
}
