// A look into a node's tables.
import { sql } from "./postgres.js";

/** Its `node_id`, `phase` and `membership`. */
export const nodeRow = async (url) => (await sql(url, "SELECT * FROM ticketd.node"))[0];

/** Leaves the node as a promotion that lost nothing does: with an identity that is not its own. */
export const fence = (url) => sql(url, "UPDATE ticketd.node SET identity = 'an earlier timeline'");

/** What running servers write all the time, and what a crash empties. */
const SIGNS_OF_LIFE = ["life", "sightings", "run"];

/** Every other row that the node holds. */
export async function contentsOf(url) {
  const tables = await sql(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'ticketd'");
  const contents = {};
  for (const { tablename } of tables) {
    if (SIGNS_OF_LIFE.includes(tablename)) continue;
    contents[tablename] = await sql(url, `SELECT t::text FROM ticketd.${tablename} t ORDER BY 1`);
  }
  return contents;
}

/** The highest mark that a node holds of a sequence. */
export async function markOn(url, sequence) {
  const [{ mark }] = await sql(
    url,
    "SELECT max(mark) AS mark FROM ticketd.marks WHERE sequence = $1",
    [sequence],
  );
  return BigInt(mark ?? 0);
}
