// The alerts and the dashboard, on what live servers report.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test, vi } from "vitest";
import { DatingPeriod } from "../../proto/index.js";
import { systemRuntime } from "../../server/system/runtime.js";
import { selfSigned } from "../support/certificates.js";
import { connect } from "../support/fleet.js";
import { post } from "../support/http.js";
import { serve } from "../support/in-process.js";
import { fence } from "../support/nodes.js";
import { Postgres, sql } from "../support/postgres.js";
import { programs, ROOT } from "../support/programs.js";
import {
  firing,
  hasData,
  PASSED,
  prolonged,
  RULES,
  scrape,
  testRules,
} from "../support/promtool.js";
import { defer, until } from "../support/resources.js";
import { slow, UNWRITABLE } from "../support/sickness.js";
import { dbFlags, mustTicketd } from "../support/ticketd.js";

const DASHBOARD = JSON.parse(readFileSync(join(ROOT, "docs/dashboard.json"), "utf8"));
const DAY_MS = 86_400_000;
const ANOTHER_SERVER = { 'ticketd_ready{instance="b"}': "1+0x30" };

const ignore = () => {};

/** Checks which alerts would fire if the server went on as it does during `work`. */
async function expectAlerts(server, alerts, work = ignore) {
  const before = await scrape(server);
  await work();
  const series = { ...prolonged(before, await scrape(server), "a"), ...ANOTHER_SERVER };
  expect(await testRules([{ name: "live", series, checks: [firing(20, alerts)] }])).toEqual(PASSED);
}

const shows = (server, series, value) =>
  until(async () => (await scrape(server)).get(series) === value);

describe.skipIf(!programs.postgres || !programs.promtool)("monitoring", () => {
  let postgres;
  beforeAll(async () => void (postgres = await Postgres.create()));

  /** A cluster of its own, with its nodes as databases of the one Postgres. */
  async function initialised(nodes) {
    const db = [];
    while (db.length < nodes) db.push(await postgres.createDatabase());
    await mustTicketd(["init", ...dbFlags(db)]);
    return db;
  }

  async function start(db, options) {
    const server = await serve({ db, httpListen: 0, restListen: 0, ...options });
    const client = connect(server, options?.tls && { tls: { ca: options.tls.cert } });
    const addressOf = (url) => url.split("@")[1];
    const ofNode = (metric, at) =>
      `ticketd_node_${metric}{node="${addressOf(db[at])}",offset="${at + 1}"}`;
    return { db, server, client, ofNode };
  }

  test.skipIf(!programs.openssl)(
    "closed worker numbers alert before any call, and every query finds its series",
    async () => {
      const { cert, key } = await selfSigned("ticketd");
      const { db, server, client } = await start(await initialised(2), { tls: { cert, key } });
      await client.admin.createSequence({ name: "orders", autoIncrement: {} });
      await client.admin.createSequence({ name: "few", snowflake: { workers: "1" } });
      const fresh = await postgres.createDatabase();
      const lost = db[0].replace(/\/\w+$/, "/gone");
      await mustTicketd(["node", "recover", `1=${fresh}`, ...dbFlags([lost, db[1]])]);
      await server.reload({ db: [fresh, db[1]] });
      const closed = 'ticketd_workers_closed_until_timestamp_seconds{sequence="few"}';
      const opens = await until(async () => (await scrape(server)).get(closed));
      const { sequences } = await client.admin.getStatus();
      expect(1000 * opens).toBeCloseTo(+sequences[0].snowflake.closedUntil, 0);
      await expectAlerts(server, ["WorkersClosed/few"]);

      const before = await scrape(server);
      const dated = { period: DatingPeriod.DATING_PERIOD_YEAR };
      await client.admin.createSequence({ name: "invoices", gapless: { dated } });
      await client.assign("invoices", { key: "k" });
      await Promise.all([client.next("orders"), client.next("default")]);
      await client.next("nope").catch(ignore);
      const series = prolonged(before, await scrape(server), "a");
      const panels = DASHBOARD.panels.flatMap(({ targets }) => targets.map(({ expr }) => expr));
      const variables = DASHBOARD.templating.list.flatMap(({ query }) => {
        const [, metric, label] = /^label_values\((\w+), (\w+)\)$/.exec(query) ?? [];
        return metric ? [`${metric}{${label}!=""}`] : [];
      });
      const queries = [...panels, ...RULES.map(({ expr }) => expr)].map((query) =>
        query.replaceAll("$__rate_interval", "5m").replace(/\$(instance|sequence)/g, ".*"),
      );
      // An alert gives nothing while all is well, and `or` could hide a wrong name or label.
      const selectors = queries.flatMap((query) => query.match(/ticketd_\w+(\{.*?\})?/g));
      const labelled = queries.flatMap((query) =>
        [...query.matchAll(/by \(([\w, ]+)\) \([^{]*?(ticketd_\w+)/g)].flatMap(([, by, metric]) =>
          by.split(", ").map((label) => `${metric}{${label}!=""}`),
        ),
      );
      const all = new Set([
        ...queries.slice(0, panels.length),
        ...variables,
        ...selectors,
        ...labelled,
      ]);
      expect(all.size).toBeGreaterThan(60);
      const checks = [...all].map((query) => hasData(10, query));
      expect(await testRules([{ name: "queries", series, checks }])).toEqual(PASSED);
    },
  );

  test("held names show in the status, on the page and as an alert, until they are allowed", async () => {
    const db = await initialised(1);
    await fence(db[0]);
    await mustTicketd(["node", "recover", "1", "--yes", ...dbFlags(db)]);
    const { server, client } = await start(db);
    await client.admin.updateSequence("default", { retired: true });
    await expectAlerts(server, ["NewNamesHeld"]);
    const cure = "ticketd sequence allow-new";
    expect((await client.admin.getStatus()).warnings).toEqual([expect.stringContaining(cure)]);
    const page = await (await fetch(`http://${server.httpAddress}/`)).text();
    expect(/<header.*<\/header>/s.exec(page)[0]).toContain(
      `<code>${cure} --server ${server.address}`,
    );
    await mustTicketd(["sequence", "allow-new", "--server", server.address]);
    await shows(server, "ticketd_new_names_held", 0);
  });

  test("sequences that run out alert, until they are retired or their day is over", async () => {
    const db = await initialised(1);
    const wallClock = Date.now;
    defer(() => vi.restoreAllMocks());
    /** Sets the clocks of the node and of this process. */
    const travelTo = async (ms) => {
      const shiftMs = ms - wallClock();
      await sql(
        db[0],
        `CREATE OR REPLACE FUNCTION ticketd.clock_ms() RETURNS bigint LANGUAGE sql
         AS 'SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint + ${shiftMs}'`,
      );
      vi.spyOn(systemRuntime, "wallMs").mockImplementation(() => wallClock() + shiftMs);
    };
    const noon = new Date().setUTCHours(12, 0, 0, 0) + DAY_MS;
    await travelTo(noon);
    const { server, client } = await start(db);
    const dated = { period: DatingPeriod.DATING_PERIOD_DAY, digits: 2 };
    await client.admin.createSequence({ name: "daily", ordered: { dated } });
    await client.admin.createSequence({ name: "small", autoIncrement: { max: 10n } });
    await client.admin.createSequence({ name: "invoices", ordered: {} });
    await client.next("invoices");
    await expectAlerts(server, []);
    expect([...(await scrape(server)).keys()].join()).not.toMatch(/reserve_seconds.*invoices/);

    await client.nextBatch("daily", 99);
    await until(() => client.next("small").then(ignore, () => true));
    const alertsOf = (name) => [`SequenceBlocked/${name}`, `RangeLow/${name}`];
    await expectAlerts(server, [...alertsOf("daily"), ...alertsOf("small")]);
    expect((await client.admin.getStatus()).warnings.join()).toMatch(/"small" has reached its max/);

    await client.admin.updateSequence("small", { retired: true });
    await expectAlerts(server, alertsOf("daily"), () => client.next("small").catch(ignore));

    await travelTo(noon + DAY_MS);
    await shows(server, 'ticketd_sequence_blocked{sequence="daily"}', 0);
    await expectAlerts(server, []);
  });

  test("a slow node alerts, and so does the wait of each kind of caller; then a read-only one", async () => {
    const { db, server, client, ofNode } = await start(await initialised(1));
    await client.admin.createSequence({ name: "invoices", ordered: {} });
    await slow(postgres, db[0], 400);
    await until(async () => {
      await client.next("invoices");
      return (await scrape(server)).get(ofNode("slow", 0));
    });
    for (const call of [
      () => client.next("invoices"),
      () => post(server.restAddress, "/v1/next/invoices"),
      () => post(server.restAddress, "/v1/next/invoices?count=5"),
    ]) {
      await expectAlerts(server, ["NodeSlow", "Slow"], call);
    }
    await expectAlerts(server, ["NodeSlow"], () => client.nextBatch("invoices", 5000));

    defer(await UNWRITABLE["read-only"](postgres));
    await shows(server, ofNode("up", 0), 0);
    await expectAlerts(server, ["NodeDown", "NoNode", "FewServersReady"]);
  });
});
