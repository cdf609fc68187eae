// Inserts into a fed column, beside an untouched bigserial.
import assert from "node:assert/strict";
import { Fleet } from "../../test/support/fleet.js";
import { openClient } from "../../test/support/postgres.js";
import { mustTicketd } from "../../test/support/ticketd.js";
import { closedLoop, compare, orderCheck, ratesInTurn, report } from "./measure.js";

const TABLES = ["fed", "untouched"];

export async function feed({ rounds }) {
  const { nodes, servers } = await Fleet.start({ servers: 1 });
  const url = await nodes[0].createDatabase();
  const db = await openClient(url);
  // With a wait for the disk in each, any two inserts would be level.
  await db.query("SET synchronous_commit = off");
  for (const table of TABLES) await db.query(`CREATE TABLE ${table} (id bigserial PRIMARY KEY)`);
  await mustTicketd(["feed", "orders=fed.id", "--into", url, "--server", servers[0].address]);

  const rows = [];
  for (const size of [1, 10_000]) {
    const sides = TABLES.map((table) => {
      const text = `WITH added AS (INSERT INTO ${table} SELECT FROM generate_series(1, ${size}) RETURNING id)
        SELECT max(id) AS id FROM added`;
      const insert = async () => BigInt((await db.query({ name: table + size, text })).rows[0].id);
      const check = orderCheck();
      return async () => size * (await closedLoop(1, insert, check));
    });
    const { ours, theirs, ratio, spread } = compare(...(await ratesInTurn(rounds, sides)));
    rows.push([size, ours, theirs, ratio, spread, ""]);
  }
  const {
    rows: [{ comment }],
  } = await db.query("SELECT obj_description('fed_id_seq'::regclass) AS comment");
  assert.match(comment, /^ticketd feed/);
  return report(
    "Rows inserted a second, on one connection",
    ["rows a statement", "fed", "bigserial", "ratio", "its spread"],
    rows,
  );
}
