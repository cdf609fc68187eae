-- The tables of schema 2. They only add, so the functions of schema 1 go on working until those in
-- functions/ have replaced them.

-- Up Migration

ALTER TABLE ticketd.node
  -- The operator's word that the storage keeps every commit. `identity` then has no timeline.
  ADD COLUMN trusted boolean NOT NULL DEFAULT false,
  -- It was empty when it began to join, so until it is activated it may lack sequences.
  ADD COLUMN joined_empty boolean NOT NULL DEFAULT false;

-- A node id that was shown a mark which it had acknowledged and no longer held. It stays fenced.
CREATE TABLE ticketd.rewinds (
  node_id text CONSTRAINT rewinds_pk PRIMARY KEY,
  receipt jsonb NOT NULL
);

-- What has happened to a sequence since its creation. The lock on its row in `sequences` covers this.
CREATE TABLE ticketd.changes (
  sequence text COLLATE "C" CONSTRAINT changes_pk PRIMARY KEY
    CONSTRAINT changes_sequence_fk REFERENCES ticketd.sequences,
  -- A revision, and the settings that stand in for those of the definition.
  settings jsonb,
  -- The last closing of ordered sequences that this one has been advanced past.
  opened_version bigint NOT NULL DEFAULT 0
);
