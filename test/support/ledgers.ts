// Large ledgers without the wait, and a look at what a node holds of one.
import { ballotOf } from "../../server/core/protocol/ledger.js";
import { nodeRow } from "./nodes.js";
import { sql } from "./postgres.js";

/**
 * Leaves a node as if each of the scopes `tenant-FROM` to `tenant-TO` had been given the numbers 1
 * and 2 in two rounds. Keys are as long as UUIDs.
 */
export async function seedScopes(url, sequence, from, to) {
  const ballot = ballotOf((await nodeRow(url)).membership.version, 1, "0".repeat(16));
  const key = (number) => `md5(n || '/${number}')::uuid::text`;
  const batch = (number) => `jsonb_build_object('index', ${number}, 'entries', jsonb_build_array(
    jsonb_build_array('assigned', '', '${number}', '${number}', ${key(number)}, 1790000000000, 'billing')))`;
  const series = `FROM generate_series(${from}, ${to}) n`;
  await sql(
    url,
    `INSERT INTO ticketd.ledgers (sequence, highest_promise) VALUES ('${sequence}', '${ballot}') ON CONFLICT DO NOTHING;
     INSERT INTO ticketd.scopes (sequence, scope, promised, accepted, own, held, proposal)
     SELECT '${sequence}', 'tenant-' || n, '${ballot}', '${ballot}', true, '{1, 2}',
       jsonb_build_object('batch', ${batch(2)}, 'previous', ${batch(1)}) ${series};
     INSERT INTO ticketd.entries (sequence, scope, period, batch, kind, first, number, key, at_ms, caller)
     SELECT '${sequence}', 'tenant-' || n, '', 1, 'assigned', 1, 1, ${key(1)}, 1790000000000, 'billing' ${series};
     SELECT ticketd.write_journal('${sequence}', ARRAY(SELECT 'tenant-' || n ${series} LIMIT 1));
     ANALYZE ticketd.scopes, ticketd.entries`,
  );
}

/** The same on two nodes exactly when their entries and last batches are, settled or not. */
export async function digestOf(url) {
  const [row] = await sql(
    url,
    `SELECT (SELECT count(*) || ' ' || coalesce(sum(hashtext(e::text)), 0) FROM (
         SELECT sequence, scope, batch, wire FROM ticketd.lines
         UNION SELECT sequence, scope, (proposal->'batch'->'index')::bigint, wire
         FROM ticketd.scopes, jsonb_array_elements(proposal->'batch'->'entries') wire) e) AS entries,
       (SELECT count(*) || ' ' || coalesce(sum(hashtext(scope || (proposal->'batch'->>'index'))), 0)
        FROM ticketd.scopes WHERE proposal IS NOT NULL) AS scopes`,
  );
  return row;
}

export async function unsettledOn(url) {
  return (await sql(url, "SELECT count(*)::integer FROM ticketd.scopes WHERE unsettled"))[0].count;
}
