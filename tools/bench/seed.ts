// Many sequences, written straight into the nodes' tables: creating them would take minutes.
import { sql } from "../../test/support/postgres.js";

/** Copies `default` and `orders` in turn, as `s1`, `s2` and so on, until each node has `total`. */
export async function seedSequences(urls, total) {
  const copies = `
    INSERT INTO ticketd.sequences
    SELECT (jsonb_populate_record(model, jsonb_build_object(
      'name', 's' || n, 'definition', model.definition || jsonb_build_object('name', 's' || n)))).*
    FROM generate_series(1, $1 - (SELECT count(*) FROM ticketd.sequences)) n
    JOIN ticketd.sequences model ON model.name = CASE n % 2 WHEN 0 THEN 'default' ELSE 'orders' END`;
  await Promise.all(urls.map((url) => sql(url, copies, [total])));
}

/** As if each of the copies had been reserved from, up to `mark`, in slots 1 and 2. */
export async function seedMarks(urls, mark) {
  const marks = `
    INSERT INTO ticketd.marks (sequence, slot, mark)
    SELECT name, slot, $1::bigint + slot FROM ticketd.sequences, generate_series(1, 2) slot WHERE name ~ '^s\\d'
    ON CONFLICT (sequence, slot) DO UPDATE SET mark = excluded.mark`;
  await Promise.all(urls.map((url) => sql(url, marks, [mark]).then(() => sql(url, "ANALYZE"))));
}

/** How many of the copies' marks a node holds above `mark`. */
export async function marksAbove(url, mark) {
  const count = "SELECT count(*)::int FROM ticketd.marks WHERE sequence ~ '^s\\d' AND mark > $1";
  return (await sql(url, count, [mark]))[0].count;
}
