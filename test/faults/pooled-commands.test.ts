// Commands through PgBouncer in transaction mode, whose connections other programs use next.
import { describe, expect, test } from "vitest";
import { connect, times } from "../support/fleet.js";
import { serve } from "../support/in-process.js";
import { startPgBouncer } from "../support/pgbouncer.js";
import { openClient, Postgres } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { dbFlags, mustTicketd } from "../support/ticketd.js";

const POOL_SIZE = 3;

/** What each connection of the pool has that a session could have left on it. */
async function sessionStates(url) {
  const clients = await times(POOL_SIZE, () => openClient(url));
  // An open transaction keeps its connection, so together they have the whole pool.
  await Promise.all(clients.map((client) => client.query("BEGIN")));
  const states = await times(POOL_SIZE, async (at) => {
    const { rows } = await clients[at].query(`SELECT
      (SELECT jsonb_object_agg(name, setting) FROM pg_settings WHERE name !~ '^plpgsql') AS settings,
      (SELECT count(*)::integer FROM pg_locks WHERE locktype = 'advisory') AS locks`);
    return rows[0];
  });
  await Promise.all(clients.map((client) => client.query("COMMIT").then(() => client.end())));
  return states;
}

describe.skipIf(!programs.postgres || !programs.pgbouncer)("through PgBouncer", () => {
  test("init, node add and migrate work, and leave no lock or setting", async () => {
    const postgres = await Postgres.create();
    const port = await startPgBouncer(postgres, { default_pool_size: POOL_SIZE });
    const [first, second] = await times(2, async (at) => {
      await postgres.createDatabase(`pooled${at}`);
      return postgres.urlOf(`pooled${at}`, port);
    });
    const states = () => Promise.all([first, second].map(sessionStates));
    const untouched = await states();

    for (const args of [
      ["init", "--db", first],
      ["node", "add", second, "--db", first],
      ["migrate", ...dbFlags([first, second])],
    ]) {
      await mustTicketd(args);
      await expect.poll(states, { timeout: 10_000 }).toEqual(untouched);
    }
    expect(await mustTicketd(["check", ...dbFlags([first, second])])).toMatch(/^ok/);
    expect(await connect(await serve({ db: [second] })).next()).toBeGreaterThan(0n);
  });
});
