import { expect } from "vitest";
import { measure, ORMS } from "../../tools/bench/languages/programs.js";
import { sql } from "../support/postgres.js";

/** An ORM inserts orders of four lines each. Every row has an ID of its own, and the right order. */
export async function expectRelatedRows(fleet, orm, orders) {
  const url = await fleet.nodes[0].createDatabase();
  const before = await fleet.client.next("orders");
  await measure(ORMS[orm], [fleet.servers[0].address, url, String(orders)], ["ticketd"]);
  const after = await fleet.client.next("orders");
  const [counts] = await sql(
    url,
    `SELECT
      (SELECT count(*)::int FROM (SELECT id FROM ticketd_order UNION SELECT id FROM ticketd_line) ids
        WHERE id > $1 AND id < $2) AS ids,
      (SELECT count(*)::int FROM ticketd_line l
        JOIN ticketd_order o ON (o.id, o.item) = (l.order_id, l.item)) AS lines`,
    [before, after],
  );
  expect(counts).toEqual({ ids: 5 * orders, lines: 4 * orders });
}
