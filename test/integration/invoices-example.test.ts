import { join } from "node:path";
import { expect, test } from "vitest";
import { Fleet } from "../support/fleet.js";
import { ledgerOf } from "../support/numbers.js";
import { openClient, Postgres, sql } from "../support/postgres.js";
import { programs, ROOT } from "../support/programs.js";
import { launch, until } from "../support/resources.js";
import { ADMIN_TOKEN } from "../support/ticketd.js";

test.skipIf(!programs.postgres)("the invoices example survives a kill at each step", async () => {
  const postgres = await Postgres.create();
  const fleet = await Fleet.within([postgres], { sequences: [] });
  const { client, address } = await fleet.serve();
  const env = { DATABASE_URL: postgres.url, TICKETD_SERVER: address, TICKETD_TOKEN: ADMIN_TOKEN };
  const start = (...orders) =>
    launch(process.execPath, [join(ROOT, "dist/examples/invoices.js"), "acme", ...orders], { env });
  expect(await start().exited).toBe(0);

  /** Holds the example inside a statement, and kills it there. The statement then commits, or not. */
  async function killDuring([url, event, table], commits, orders) {
    const gate = await openClient(url);
    await gate.query(`SELECT pg_advisory_lock(7);
      CREATE FUNCTION wait() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        PERFORM pg_advisory_xact_lock(7);
        ${commits ? "RETURN NEW" : "RAISE 'cut off'"};
      END $$;
      CREATE TRIGGER wait BEFORE ${event} ON ${table} FOR EACH ROW EXECUTE FUNCTION wait()`);
    const running = start(...orders);
    await until(async () => (await gate.query("SELECT FROM pg_locks WHERE NOT granted")).rowCount);
    running.child.kill("SIGKILL");
    expect(await running.exited).toBe("SIGKILL");
    await gate.query("SELECT pg_advisory_unlock(7)");
    await gate.query("DROP FUNCTION wait CASCADE");
  }

  const steps = [
    [postgres.url, "INSERT", "invoices"],
    [fleet.urls[0], "INSERT", "ticketd.journal"],
    [postgres.url, "UPDATE", "invoices"],
  ];
  const orders = [];
  for (const step of steps) {
    for (const commits of [true, false]) {
      orders.push(`order-${orders.length}`);
      await killDuring(step, commits, orders);
    }
  }
  expect(await start(...orders).exited).toBe(0);

  const invoices = await sql(
    postgres.url,
    "SELECT id AS key, number AS text FROM invoices ORDER BY 2",
  );
  expect(invoices.map(({ text }) => text.slice(-6))).toEqual(
    orders.map((_, at) => `00000${at + 1}`),
  );
  expect(await ledgerOf(client, "invoices")).toMatchObject(invoices);
});
