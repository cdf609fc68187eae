-- This folder has the current text of every SQL function. `ticketd migrate` runs the numbered
-- migrations, and then all of these files in one transaction. A change here needs a new version
-- below, and the same in server/core/protocol/node.ts. A function keeps its signature, since a call
-- that began before the upgrade may reach it afterwards.
--
-- Servers call one function a statement and keep no session state, so they work behind PgBouncer in
-- transaction mode. Each takes and returns jsonb, in the shapes that node.ts documents. A refusal is
-- a result, not an exception: refusals are routine and do not belong in Postgres's log.
--
-- Each function that a server writes through sets lock_timeout. A backend that waits for a lock does
-- not notice that its client has gone, and would otherwise stay for as long as the lock does.

-- A server runs on later versions unless one of them is breaking.
INSERT INTO ticketd.schema_versions VALUES (4, false) ON CONFLICT DO NOTHING;

-- Earlier schemas had these. They go here, and not in a numbered migration, since that commits while
-- the functions that call them are still in use.
DROP FUNCTION IF EXISTS ticketd.is_beyond_caller, ticketd.as_shown, ticketd.would_harm_ledgers,
  ticketd.fails_receipt, ticketd.store_sequence(ticketd.node, ticketd.sequences);
