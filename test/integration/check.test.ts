import { beforeAll, beforeEach, describe, expect, test } from "vitest";
import { checkCluster } from "../../server/core/commands/check.js";
import { initCluster } from "../../server/core/commands/init.js";
import { describeProblem } from "../../server/core/protocol/problem.js";
import { remoteDatabase } from "../../server/postgres/remote.js";
import { connect, times } from "../support/fleet.js";
import { serve } from "../support/in-process.js";
import { openClient, Postgres, sql } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { freePort, until } from "../support/resources.js";
import { systemRuntime as runtime } from "../../server/system/runtime.js";

describe.skipIf(!programs.postgres)("check", () => {
  let postgres, urls;
  const init = (list) => initCluster(list.map(remoteDatabase), undefined, { runtime, say() {} });
  const problems = async (list = urls) =>
    (await checkCluster(list.map(remoteDatabase), runtime)).problems
      .map(describeProblem)
      .join("\n");

  beforeAll(async () => void (postgres = await Postgres.create()));
  beforeEach(async () => {
    await init((urls = await times(2, () => postgres.createDatabase())));
    const server = await serve({ db: urls });
    await connect(server).admin.createSequence({
      name: "orders",
      autoIncrement: { max: 1_000_000n },
    });
    await server.close();
    expect(await problems()).toBe("");
  });

  test("finds a node that is unreachable, missing or listed twice", async () => {
    const dead = postgres.urlOf("x", await freePort());
    const found = await problems([urls[0], dead, urls[0]]);
    expect(found).toMatch(/does not answer .* Start it/);
    expect(found).toMatch(/listed twice. Take one/);
    expect(found).toMatch(/does not answer .*node remove 2 --force/);
    expect(await problems([urls[0]])).toMatch(/no URL reaches the node at offset 2/);
  });

  test.each([
    ["UPDATE ticketd.node SET identity = 'other'", /is fenced.*node recover 2`/],
    [
      `UPDATE ticketd.node SET membership = membership || '{"version": 2}'`,
      /version 1, behind.* again/,
    ],
    [`UPDATE ticketd.node SET membership = membership || '{"step": 4}'`, /different list of nodes/],
    ["INSERT INTO ticketd.schema_versions VALUES (5, false)", /schema version 4, behind.*migrate/],
    ["INSERT INTO ticketd.schema_versions VALUES (5, true)", /newer schema.*Upgrade/],
    [
      `UPDATE ticketd.sequences SET definition = definition || '{"start": "2"}'`,
      /another definition/,
    ],
    ["UPDATE ticketd.sequences SET serving = false", /unfinished.*sequence create orders/],
    ["INSERT INTO ticketd.marks VALUES ('orders', 2, 15000)", /close to its ceiling/],
    ["INSERT INTO ticketd.marks VALUES ('orders', 2, 950000)", /under a tenth of its range/],
    [
      "INSERT INTO ticketd.marks SELECT 'default', generate_series(0, 999), 1e15",
      /24 of 1024 worker/,
    ],
    [
      "ALTER ROLE ticketd IN DATABASE $DB SET ticketd.clock_lag_ms = 9000",
      /clock .* ahead of.*NTP/,
    ],
  ])("finds what `%s` did", async (statement, finding) => {
    await sql(
      postgres.adminUrl.replace(/postgres$/, urls[1].split("/").at(-1)),
      statement.replace("$DB", urls[1].split("/").at(-1)),
    );
    expect(await problems()).toMatch(finding);
  });

  test("names a transaction of another role that keeps old marks from being cleared", async () => {
    const other = await openClient(
      postgres.adminUrl.replace(/postgres$/, urls[0].split("/").at(-1)),
    );
    await other.query("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
    expect(await problems()).toBe("");
    await sql(
      urls[0],
      `DO $$ BEGIN FOR mark IN 1..1500 LOOP
      PERFORM set_config('synchronous_commit', 'off', true), ticketd.raise_mark('orders', 1, mark); COMMIT;
    END LOOP; END $$`,
    );
    expect(await until(problems)).toMatch(
      new RegExp(`transaction open for long.*pg_terminate_backend\\(${other.processID}\\)`),
    );
    await other.query("COMMIT");
    expect(await problems()).toBe("");
  });

  test("finds unsafe settings, and init refuses fsync=off and a standby", async () => {
    const unsafe = await Postgres.create({ full_page_writes: "off" });
    await init([unsafe.url]);
    expect(await problems([unsafe.url])).toMatch(/full_page_writes=off.*Set it to on/);
    await expect(init([(await unsafe.replicate()).url])).rejects.toThrow(/standby/);
    await unsafe.stop();
    await unsafe.start({ fsync: "off" });
    expect(await problems([unsafe.url])).toMatch(/fsync=off/);
    await expect(init([await unsafe.createDatabase()])).rejects.toThrow(/Set fsync=on/);
  });
});
