import { chromium } from "playwright-core";
import { beforeAll, describe, expect, test } from "vitest";
import { Rates } from "../../server/monitor/page/rates.js";
import { connect, times } from "../support/fleet.js";
import { serve, stubsOf } from "../support/in-process.js";
import { steadily } from "../support/pace.js";
import { Postgres, PASSWORD, sql } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { scrape } from "../support/promtool.js";
import { defer, freePort, until } from "../support/resources.js";
import { dbFlags, mustTicketd } from "../support/ticketd.js";

const MARKUP = `"><img src=x onerror='document.title="owned"'>`;

test("a rate is taken over up to ten seconds, and not over a moment or a long absence", () => {
  const rates = new Rates();
  const at = (atMs, counts) => rates.measure({ atMs, issued: new Map(Object.entries(counts)) });
  expect(at(0, { a: 1000 })).toBeUndefined();
  expect(at(100, { a: 1001 })).toBeUndefined();
  expect(Object.fromEntries(at(2000, { a: 1100, b: 10 }))).toEqual({ a: 50, b: 5 });
  expect(Object.fromEntries(at(12_000, { a: 1100, b: 30 }))).toEqual({ a: 0, b: 2 });
  expect(Object.fromEntries(at(13_000, { b: 1 }))).toEqual({ b: 0 });
  expect(at(60_000, { a: 9000, b: 30 })).toBeUndefined();
});

describe.skipIf(!programs.postgres || !programs.chromium)("the status page", () => {
  let [postgres, browser] = [];
  beforeAll(async () => {
    [postgres, browser] = await Promise.all([
      Postgres.create(),
      chromium.launch({
        executablePath: programs.chromium,
        args: ["--disable-gpu", "--disable-quic"],
      }),
    ]);
    defer(() => browser.close());
  });

  async function start() {
    const db = [await postgres.createDatabase()];
    await mustTicketd(["init", ...dbFlags(db)]);
    const server = await serve({ db, httpListen: await freePort() });
    return { db, server, client: connect(server) };
  }

  async function open({ httpAddress }, query = "") {
    const page = await browser.newPage();
    defer(() => page.close());
    const seen = { hosts: new Set(), errors: [] };
    page.on("request", (request) => seen.hosts.add(new URL(request.url()).host));
    page.on("pageerror", (error) => seen.errors.push(error));
    page.on("console", (line) => line.type() === "error" && seen.errors.push(line.text()));
    await page.goto(`http://${httpAddress}/${query}`);
    const rows = (id) =>
      page.$$eval(`#${id} tbody tr`, (all) =>
        all.map((row) => [...row.cells].map((cell) => cell.innerText.trim())),
      );
    const says = (text) => page.getByText(text).first().waitFor();
    return { page, seen, rows, says };
  }

  test("follows a server from well to gone, keeps text as text, and loads nothing else", async () => {
    const { db, server, client } = await start();
    await client.admin.createSequence({ name: "orders", autoIncrement: {} });
    await client.admin.createSequence({ name: "invoices", ordered: { max: 100n } });
    await client.nextBatch("invoices", 25);
    await client.next("default");
    const stop = steadily(200, () => client.next("orders"));
    const { page, seen, rows, says } = await open(server);
    await says("Serving 3 sequences, with no warning");
    await until(async () => parseFloat((await rows("sequences"))[0][2]) > 0);
    await stop();
    const some = (pattern) => expect.stringMatching(pattern);
    expect(await rows("nodes")).toEqual([[db[0].split("@")[1], "up", "1", some(/^-?\d+ ms$/)]]);
    expect(await rows("sequences")).toEqual([
      ["orders", "auto-increment", some(/^\d/), some(/^\d/), some(/^\d+ (s|min)$/), "100.0%"],
      ["default", some(/^Snowflake, worker number \d+$/), "0", "1", some(/^\d+ s$/), some(/%$/)],
      ["invoices", "ordered, at 25", "0", "25", "–", "75.0%"],
    ]);

    expect((await rows("callers"))[0]).toEqual(["(anonymous)", "orders", some(/^\d/), some(/^\d/)]);

    const box = page.getByRole("searchbox");
    await box.fill(MARKUP);
    await says(`no sequence with “${MARKUP}”`);
    await page.reload();
    expect(await box.inputValue()).toBe(MARKUP);
    await box.fill(" INV ");
    await client.nextBatch("invoices", 75);
    await server.reload({ db: [...db, postgres.urlOf("<img>")] });
    await says("1 sequence cannot get further IDs");
    await says(/database "<img>" does not exist/);
    expect((await rows("sequences")).map(([first]) => first)).toEqual([
      "invoices",
      some(/has reached its maximum, 100. Raise that with ticketd sequence update invoices/),
    ]);
    expect((await rows("nodes"))[1][1]).toBe("down");
    expect(await page.evaluate("document.activeElement.name")).toBe("find");
    expect(await page.locator("img").count()).toBe(0);
    expect(await page.content()).not.toContain(PASSWORD);
    expect(seen).toEqual({ hosts: new Set([server.httpAddress]), errors: [] });

    await server.close();
    await says("The server does not answer");
    expect(await page.title()).toBe("No answer · ticketd");
    await serve({ db, httpListen: server.httpAddress });
    await says("1 sequence cannot get further IDs");
    await page.getByRole("alert").waitFor({ state: "detached" });
    expect(await page.getByRole("alert").count()).toBe(0);
  });

  test("among more sequences than fit, it and the metrics keep the one in trouble", async () => {
    const COUNT = 1100;
    const { db, server, client } = await start();
    await client.admin.createSequence({ name: "spent", ordered: { max: 1n } });
    await client.next("spent");
    // In one statement: creating them one by one would take most of this file's time.
    await sql(
      db[0],
      `INSERT INTO ticketd.sequences (name, definition, serving, proposed_ceiling, granted_ceiling, floor)
       SELECT 's' || n, jsonb_set(definition, '{name}', to_jsonb('s' || n)), true, 0, 0, 0
       FROM ticketd.sequences, generate_series(1, ${COUNT}) AS n WHERE name = 'default'`,
    );
    const { call } = stubsOf(server);
    let asked = 0;
    await times(16, async () => {
      while (asked < COUNT)
        expect(await call("next", { sequence: `s${++asked}` })).toHaveProperty("id");
    });

    const blocked = [...(await scrape(server))].filter(([name]) => name.includes("_blocked"));
    expect(blocked).toHaveLength(1000);
    expect(blocked).toContainEqual(['ticketd_sequence_blocked{sequence="spent"}', 1]);
    const { page, rows, says } = await open(server);
    await says("100 of 1,101 sequences");
    expect((await rows("sequences"))[0][0]).toBe("spent");
    await page.getByRole("searchbox").fill("s999");
    await until(async () => (await rows("sequences")).length === 1);
    expect((await rows("sequences"))[0][0]).toBe("s999");
  });
});
