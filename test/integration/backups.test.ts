// The guides to backups and to invoices, with the commands that the pages have.
import { beforeAll, describe, expect, test } from "vitest";
import { DatingPeriod } from "../../client/index.js";
import { connect, Fleet, times } from "../support/fleet.js";
import { blocksOf, Shell } from "../support/pages.js";
import { Postgres, sql } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { freePort, until } from "../support/resources.js";
import { ADMIN_TOKEN } from "../support/ticketd.js";

const INVOICES = {
  name: "invoices",
  template: "INV-{yyyy}-{n:6}",
  gapless: { dated: { period: DatingPeriod.DATING_PERIOD_YEAR } },
};

const step = (heading) => blocksOf("docs/backups.md", heading).join("");
const named = (prefix, urls) =>
  Object.fromEntries(urls.map((url, at) => [`${prefix}_${at + 1}`, url]));

describe.skipIf(!programs.postgres)("as the pages say", () => {
  let host;
  beforeAll(async () => void (host = await Postgres.create()));

  /** Three nodes, an application that has three invoices, and three empty databases. */
  async function billing() {
    const fleet = await Fleet.within([host, host, host], { sequences: [INVOICES] });
    const server = await fleet.addServer();
    const [app, ...empty] = await times(4, () => host.createDatabase());
    await sql(app, "CREATE TABLE invoices (id text, tenant text, issued_on date, number text)");
    const client = connect(server);
    const documents = [];
    const bill = async (scope, key, date = "2026-03-31") => {
      const { text } = await client.assign("invoices", { scope, key, date });
      await sql(app, "INSERT INTO invoices VALUES ($1, $2, $3, $4)", [key, scope, date, text]);
      documents.push({ scope, key, date, text });
    };
    for (const key of ["i1", "i2", "i3"]) await bill("acme", key);
    const address = `127.0.0.1:${await freePort()}`;
    const shell = new Shell({
      ...{ ...named("NODE", fleet.urls), ...named("NEW", empty), APP: app },
      ...{ TICKETD_LISTEN: address, TICKETD_SERVER: address },
      TICKETD_HTTP_LISTEN: `127.0.0.1:${await freePort()}`,
    });
    shell.write("admin.txt", ADMIN_TOKEN);
    const restore = async () => {
      for (const url of fleet.urls) await sql(url, "DROP SCHEMA ticketd CASCADE");
      await shell.run(step("2. Restore the dumps") + step("3. Recover the nodes"));
      const [list, serve] = blocksOf("docs/backups.md", "4. Start the servers");
      const running = shell.launch(`${list}exec ${serve}`);
      await until(() => running.stderr.includes('"msg":"listening"'), 90_000);
      return connect(address, { timeoutMs: 30_000 });
    };
    return { server, app, documents, bill, shell, restore };
  }

  test("every key keeps its number, also those that are newer than the backup", async () => {
    const { server, app, documents, bill, shell, restore } = await billing();
    await bill("", "'=1+1", "2025-12-31");
    await shell.run(step("Take a backup"));
    for (const key of ["i4", " i5", "NULL"]) await bill("acme", key);
    await bill("00123", 'a,"b"');
    await sql(app, "INSERT INTO invoices VALUES ('draft', 'acme', '2026-04-01', NULL)");
    await server.kill();

    const client = await restore();
    const assign = async ({ scope, key, date }) =>
      (await client.assign("invoices", { scope, key, date })).text;
    await expect(assign(documents[0])).rejects.toMatchObject({ reason: "SEQUENCE_CLOSED" });
    for (const heading of [
      "5. Export the numbered documents",
      "6. Import them, and reopen",
      "7. Check, and go on",
    ]) {
      await shell.run(step(heading));
    }
    expect(await Promise.all(documents.map(assign))).toEqual(documents.map(({ text }) => text));
    expect(await assign({ scope: "acme", key: "draft", date: "2026-04-01" })).toBe(
      "INV-2026-000007",
    );
  });

  test("a reopening warns of a number that is in neither the backup nor the file", async () => {
    const { server, shell, restore } = await billing();
    await server.stop();
    await shell.run(step("Take a backup"));
    await restore();
    shell.write("f.csv", "scope,key,number,date\nacme,i5,5,2026-03-31\n");
    const reopen = "ticketd number import invoices --token-file admin.txt --file f.csv --reopen";
    expect(await shell.run(`${reopen} --dry-run 2>&1`)).toMatch(/"acme".* 1 number with no key/);
  });

  test("a backup after a graceful stop loses nothing, and a reopening names what its file omits", async () => {
    const { server, shell, restore } = await billing();
    await server.stop();
    await shell.run(step("Take a backup"));
    const client = await restore();
    const reopen = "ticketd number advance invoices --token-file admin.txt --file f.csv --reopen";
    const assign = (key) => client.assign("invoices", { scope: "acme", key, date: "2026-03-31" });

    shell.write("f.csv", "scope,past,date\nother,5,2026\n");
    await expect(shell.run(reopen)).rejects.toThrow(
      /"acme".* has reached 3, and the list lacks it.*--yes/s,
    );
    shell.write("f.csv", "scope,past,date\nacme,2,2026\n");
    await expect(shell.run(reopen)).rejects.toThrow(/has reached 3, and the list ends at 2/);
    await expect(client.admin.advanceNumbers("invoices", [], { reopen: true })).rejects.toThrow(
      /"acme".*confirm_jump/,
    );
    await expect(assign("i3")).rejects.toMatchObject({ reason: "SEQUENCE_CLOSED" });
    await shell.run(`${reopen} --yes`);
    expect([(await assign("i4")).number, (await assign("i3")).number]).toEqual([4n, 3n]);
  });

  test("the guide to invoices prints what it shows", async () => {
    const { address } = await (await Fleet.within([host], { sequences: [] })).serve();
    const shell = new Shell({ TICKETD_SERVER: address, TICKETD_TOKEN: ADMIN_TOKEN });
    const page = "docs/gapless.md";
    shell.write("invoices.csv", blocksOf(page, "Move invoices in", "csv")[0]);
    for (const heading of ["Invoice numbers", "Move invoices in", "Check the books"]) {
      for (const block of blocksOf(page, heading)) {
        const shown = [...block.matchAll(/# (.*\n)/g)].map(([, line]) => line);
        expect(await shell.run(block)).toContain(shown.join(""));
      }
    }
  });
});
