// Gives invoices gapless numbers: store the document, assign with its key, store the number.
//   DATABASE_URL=postgres://... node dist/examples/invoices.js TENANT [ORDER...]
// Kill it at any point and run it again: each order still gets one invoice, and no number is skipped.
import pg from "pg";
import { createClient, DatingPeriod } from "ticketd/client";

const [tenant, ...orders] = process.argv.slice(2);
const { DATABASE_URL, TICKETD_SERVER = "127.0.0.1:50051", TICKETD_TOKEN } = process.env;
if (!tenant || !DATABASE_URL) {
  console.error("usage: DATABASE_URL=postgres://... node invoices.js TENANT [ORDER...]");
  process.exit(2);
}

const client = createClient({
  servers: TICKETD_SERVER.trim().split(/[\s,]+/),
  token: TICKETD_TOKEN,
});
await client.admin.createSequence({
  name: "invoices",
  template: "INV-{yyyy}-{n:6}",
  gapless: { dated: { period: DatingPeriod.DATING_PERIOD_YEAR } },
});

const db = new pg.Client(DATABASE_URL);
await db.connect();
// The lock is for a shared first start.
await db.query(`SELECT pg_advisory_xact_lock(1);
  CREATE TABLE IF NOT EXISTS invoices (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    tenant text NOT NULL,
    order_id text NOT NULL,
    issued_on date NOT NULL DEFAULT current_date,
    number text,
    UNIQUE (tenant, order_id),
    UNIQUE (tenant, number));
  CREATE INDEX IF NOT EXISTS invoices_unnumbered ON invoices (tenant) WHERE number IS NULL`);

// 1. Store the document, and commit. A number that was taken for a rollback would belong to nothing.
for (const order of orders) {
  await db.query("INSERT INTO invoices (tenant, order_id) VALUES ($1, $2) ON CONFLICT DO NOTHING", [
    tenant,
    order,
  ]);
}

// These include what an earlier run left unfinished.
const unnumbered = await db.query<{ id: string; order_id: string; date: string }>(
  `SELECT id, order_id, to_char(issued_on, 'YYYY-MM-DD') AS date FROM invoices
   WHERE tenant = $1 AND number IS NULL ORDER BY issued_on, order_id`,
  [tenant],
);
for (const { id, order_id: order, date } of unnumbered.rows) {
  // 2. Assign with its key. If an earlier run got this far, the number is the one that it got.
  const { text } = await client.assign("invoices", { scope: tenant, key: id, date });
  // 3. Store the number. Only then may the invoice be shown or sent.
  await db.query("UPDATE invoices SET number = $2 WHERE id = $1", [id, text]);
  console.log(`${order}\t${text}`);
}

await Promise.all([db.end(), client.close()]);
