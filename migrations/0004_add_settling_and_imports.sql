-- The tables of schema 4. They only add, so the functions of schema 3 go on working until those in
-- functions/ have replaced them.

-- Up Migration

-- Servers of release 0.2.0 are refused from here on.
INSERT INTO ticketd.schema_versions VALUES (3, true)
ON CONFLICT ON CONSTRAINT schema_versions_pk DO UPDATE SET breaking = true;

-- The highest number of each period, and the first scope that has it.
CREATE TABLE ticketd.fullest (
  sequence text COLLATE "C",
  period text COLLATE "C",
  scope text COLLATE "C" NOT NULL,
  number bigint NOT NULL,
  CONSTRAINT fullest_pk PRIMARY KEY (sequence, period)
) WITH (fillfactor = 50);

-- It reads one entry of each scope and period, before any lock is taken that would stop a round.
WITH RECURSIVE lasts AS (
  (SELECT sequence, scope, period, number FROM ticketd.entries
    ORDER BY sequence DESC, scope DESC, period DESC, number DESC LIMIT 1)
  UNION ALL
  SELECT earlier.* FROM lasts, LATERAL (
    SELECT sequence, scope, period, number FROM ticketd.entries
    WHERE (sequence, scope, period) < (lasts.sequence, lasts.scope, lasts.period)
    ORDER BY sequence DESC, scope DESC, period DESC, number DESC LIMIT 1) earlier
)
INSERT INTO ticketd.fullest
SELECT DISTINCT ON (sequence, period) sequence, period, scope, number FROM lasts ORDER BY sequence, period, number DESC, scope;

-- The schema that a process must know, so as not to drop fields of the entries that this node holds.
ALTER TABLE ticketd.ledgers ADD COLUMN needs_schema integer NOT NULL DEFAULT 0;

-- Whether the proposal's batch has yet to be moved into the ledger, and when the node took the proposal.
-- A busy scope stays unsettled, so its updates still change no indexed column.
ALTER TABLE ticketd.scopes ADD COLUMN unsettled boolean NOT NULL DEFAULT true, ADD COLUMN accepted_ms bigint NOT NULL DEFAULT 0;
UPDATE ticketd.scopes SET unsettled = false WHERE accepted = '';
-- One expression, so that no plan can look for them by the primary key.
CREATE INDEX scopes_unsettled ON ticketd.scopes ((sequence || E'\n' || scope)) WHERE unsettled;

ALTER TABLE ticketd.entries ADD COLUMN doc_date date;

-- Entries of the kind 'imported'. Each lies within a run of `entries`, and may have that run's last number.
CREATE TABLE ticketd.imports (LIKE ticketd.entries, CONSTRAINT imports_pk PRIMARY KEY (sequence, scope, period, number));
CREATE INDEX imports_by_key ON ticketd.imports ((sequence || E'\n' || scope || E'\n' || key));
CREATE INDEX imports_by_batch ON ticketd.imports (sequence, scope, batch);

-- Postgres's error, if the last trial write found no room on the disk.
ALTER TABLE ticketd.life ADD COLUMN no_room text;
