-- The tables of schema 3. They only add, so the functions of schema 2 go on working until those in
-- functions/ have replaced them.

-- Up Migration

-- Callers of schema 1 would misread a sequence with a newer strategy, layout or setting.
INSERT INTO ticketd.schema_versions VALUES (2, true)
ON CONFLICT ON CONSTRAINT schema_versions_pk DO UPDATE SET breaking = true;
