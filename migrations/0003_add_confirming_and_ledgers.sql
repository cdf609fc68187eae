-- The tables of schema 3. They only add, so the functions of schema 2 go on working until those in
-- functions/ have replaced them.

-- Up Migration

-- Callers of schema 1 would misread a sequence with a newer strategy, layout or setting.
INSERT INTO ticketd.schema_versions VALUES (2, true)
ON CONFLICT ON CONSTRAINT schema_versions_pk DO UPDATE SET breaking = true;

-- Part of the node's instance. Postgres empties an unlogged table when it recovers from a crash.
CREATE UNLOGGED TABLE ticketd.run (
  singleton boolean DEFAULT true CONSTRAINT run_pk PRIMARY KEY CONSTRAINT run_one_row CHECK (singleton),
  began_at timestamptz NOT NULL DEFAULT clock_timestamp()
);
INSERT INTO ticketd.run DEFAULT VALUES;

-- What the node knows of its own instances. It is apart from `node`, whose row every write locks.
CREATE TABLE ticketd.life (
  singleton boolean DEFAULT true CONSTRAINT life_pk PRIMARY KEY CONSTRAINT life_one_row CHECK (singleton),
  -- The last instance that was confirmed, when, and whether it has been compared with every member.
  confirmed_instance text,
  since_ms bigint,
  compared boolean NOT NULL DEFAULT false,
  -- The latest pulse, and the last one of the instance before that pulse's.
  pulse jsonb,
  inherited_pulse jsonb,
  -- The last lineage in which new names were allowed.
  names_allowed_in bigint NOT NULL DEFAULT 0
);

-- The latest confirmed instance of each peer, when it was last seen running, and when that was told.
CREATE TABLE ticketd.sightings (
  node_id text CONSTRAINT sightings_pk PRIMARY KEY,
  instance text NOT NULL,
  since_ms bigint NOT NULL,
  seen_ms bigint NOT NULL,
  heard_ms bigint NOT NULL
);

-- Twice the number of times that the ceiling was lowered, plus one while it is being lowered.
ALTER TABLE ticketd.changes ADD COLUMN ceiling_stage integer NOT NULL DEFAULT 0;

-- Gapless sequences. The lock on a sequence's row in `sequences` covers its rows in these tables.
-- In a scope, key or caller, each UTF-16 unit from "~" up is stored as "~" and four hex digits.
CREATE TABLE ticketd.ledgers (
  sequence text COLLATE "C" CONSTRAINT ledgers_pk PRIMARY KEY
    CONSTRAINT ledgers_sequence_fk REFERENCES ticketd.sequences,
  highest_promise text COLLATE "C" NOT NULL DEFAULT '',
  -- Another node's highest promise, which this one keeps in every scope.
  copied_promise text COLLATE "C" NOT NULL DEFAULT '',
  -- The last closing that its entries take account of.
  era bigint NOT NULL DEFAULT 0,
  -- By node id, how far it has copied the others' journals.
  cursors jsonb NOT NULL DEFAULT '{}'
) WITH (fillfactor = 50);

-- No indexed column changes and each page has room to spare, so an update stays within its page.
CREATE TABLE ticketd.scopes (
  sequence text COLLATE "C",
  scope text COLLATE "C",
  promised text COLLATE "C" NOT NULL,
  -- The ballot of the proposal, and whether this node accepted it itself.
  accepted text COLLATE "C" NOT NULL DEFAULT '',
  own boolean NOT NULL DEFAULT false,
  -- The batches in `entries`, in pairs: the first index of each run, and the one after its last.
  held bigint[] NOT NULL DEFAULT '{}',
  proposal jsonb,
  CONSTRAINT scopes_pk PRIMARY KEY (sequence, scope)
) WITH (fillfactor = 80);
-- A proposal is soon replaced, so compressing it would only cost time.
ALTER TABLE ticketd.scopes ALTER proposal SET STORAGE EXTERNAL;

-- The ledger: decided entries, kept for ever. A scope's last batch is only in its proposal.
CREATE TABLE ticketd.entries (
  batch bigint NOT NULL,
  first bigint NOT NULL,
  number bigint,
  at_ms bigint NOT NULL,
  sequence text COLLATE "C",
  scope text COLLATE "C",
  period text COLLATE "C",
  kind text NOT NULL,
  key text COLLATE "C" NOT NULL,
  caller text NOT NULL,
  CONSTRAINT entries_pk PRIMARY KEY (sequence, scope, period, number)
);
-- One expression, so that a plan made while the table was small cannot look for a key by another index.
CREATE INDEX entries_by_key ON ticketd.entries ((sequence || E'\n' || scope || E'\n' || key));
CREATE INDEX entries_by_batch ON ticketd.entries (sequence, scope, batch);

-- Which scopes the latest writes changed, so that levelling need not look at the others.
CREATE TABLE ticketd.journal (
  sequence text COLLATE "C",
  -- Rises by one for each scope.
  stamp bigint,
  instance text NOT NULL,
  scopes text[] NOT NULL,
  CONSTRAINT journal_pk PRIMARY KEY (sequence, stamp)
);
ALTER TABLE ticketd.journal ALTER scopes SET STORAGE EXTERNAL;
