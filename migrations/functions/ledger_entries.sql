-- The ledger of a gapless sequence: what rounds, settling and copies all write. docs/ledger.md has the
-- rules. The shapes are those of server/core/protocol/acceptor.ts, as server/postgres/ledger-wire.ts
-- writes them. `batches` are objects with a scope, an index and entries.
--
-- A connection keeps its plans, and may have made them while the tables were empty. So the
-- functions that read ledgers turn off every kind of plan but the walk along an index. They ask for
-- one number or batch with BETWEEN and ORDER BY, since only the right index gives that order.

-- Schema 3 had these.
DROP FUNCTION IF EXISTS ticketd.entry_to_wire, ticketd.write_journal(text, text[]), ticketd.report_scopes(text, jsonb);

CREATE OR REPLACE VIEW ticketd.lines AS
SELECT *, CASE WHEN doc_date IS NULL THEN jsonb_build_array(kind, period, first::text, number::text, key, at_ms, caller)
  ELSE jsonb_build_array(kind, period, first::text, number::text, key, at_ms, caller, doc_date) END AS wire
FROM (TABLE ticketd.entries UNION ALL TABLE ticketd.imports) stored;

-- Whether the caller would drop fields of this ledger's entries. An admin's act records that on every
-- node, and a node that missed it learns it with the first such entry.
CREATE OR REPLACE FUNCTION ticketd.is_too_old(request jsonb) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  name text := request->'definition'->>'name';
BEGIN
  RETURN (request->>'schemaVersion')::integer < greatest(0,
    (SELECT (settings->>'needsSchema')::integer FROM ticketd.changes WHERE sequence = name),
    (SELECT needs_schema FROM ticketd.ledgers WHERE sequence = name));
END $$;

-- Whether the ledger has any number among a batch's. Nearly always it has none, and no entry need be compared.
CREATE OR REPLACE FUNCTION ticketd.meets_ledger(name text, given jsonb) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN EXISTS (
    SELECT FROM (
      SELECT e->>1 AS of_period, min((e->>3)::bigint) AS lowest, max((e->>3)::bigint) AS highest
      FROM jsonb_array_elements(given->'entries') e GROUP BY 1
    ) spans, LATERAL (
      SELECT FROM ticketd.lines
      WHERE sequence = name AND scope = given->>'scope' AND period = of_period AND number BETWEEN lowest AND highest
      ORDER BY number LIMIT 1) held);
END $$;

-- The scopes in which a batch gives a number another entry than the ledger does. An import may lie on a run.
CREATE OR REPLACE FUNCTION ticketd.conflicts_in(name text, batches jsonb[]) RETURNS text[] LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN ARRAY(
    SELECT b->>'scope' FROM unnest(batches) b, LATERAL (
      SELECT FROM jsonb_array_elements(CASE WHEN jsonb_array_length(b->'entries') < 8 OR ticketd.meets_ledger(name, b) THEN b->'entries' END) e, LATERAL (
        SELECT FROM ticketd.lines
        WHERE sequence = name AND scope = b->>'scope' AND period = e->>1 AND number BETWEEN (e->>3)::bigint AND (e->>3)::bigint
          AND wire <> e AND NOT ('imported' IN (kind, e->>0) AND '' IN (key, e->>4))
        ORDER BY number LIMIT 1) other
      LIMIT 1) differing);
END $$;

-- The only writer of entries. The caller has left out the scopes with conflicts.
CREATE OR REPLACE FUNCTION ticketd.store_entries(name text, batches jsonb[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  WITH given AS (
    SELECT (b->'index')::bigint, (e->>2)::bigint, (e->>3)::bigint, (e->5)::bigint, name, b->>'scope', e->>1,
      e->>0 AS kind, e->>4, e->>6, (e->>7)::date
    FROM unnest(batches) b, jsonb_array_elements(b->'entries') e
  ), imported AS (
    INSERT INTO ticketd.imports SELECT * FROM given WHERE kind = 'imported' ON CONFLICT ON CONSTRAINT imports_pk DO NOTHING
  ), added AS (
    INSERT INTO ticketd.entries SELECT * FROM given WHERE kind <> 'imported' ON CONFLICT ON CONSTRAINT entries_pk DO NOTHING
    RETURNING period, scope, number
  )
  INSERT INTO ticketd.fullest AS f
  SELECT name, period, (array_agg(scope ORDER BY number DESC, scope))[1], max(number) FROM added GROUP BY period
  ON CONFLICT ON CONSTRAINT fullest_pk DO UPDATE SET scope = excluded.scope, number = excluded.number
  WHERE (f.number, excluded.scope) < (excluded.number, f.scope);
END $$;

-- Adds distinct batches to a scope's `held`. A new one brings two edges, and edges that meet cancel out.
CREATE OR REPLACE FUNCTION ticketd.with_batches(held bigint[], added bigint[]) RETURNS bigint[] LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
  IF cardinality(added) = 1 THEN
    IF added[1] IS NULL THEN RETURN held; END IF;
    IF held = '{}' THEN RETURN ARRAY[added[1], added[1] + 1]; END IF;
    IF added[1] = held[cardinality(held)] THEN RETURN held[:cardinality(held) - 1] || (added[1] + 1); END IF;
  END IF;
  RETURN ARRAY(
    SELECT edge FROM (
      SELECT unnest(held) AS edge
      UNION ALL SELECT unnest(ARRAY[n, n + 1]) FROM unnest(added) n WHERE width_bucket(n, held) % 2 = 0
    ) edges GROUP BY edge HAVING count(*) = 1 ORDER BY edge);
END $$;

-- As JOURNAL_LENGTH in acceptor.ts. The caller has locked the sequence, so stamps are in commit order.
CREATE OR REPLACE FUNCTION ticketd.write_journal(name text, written text[], checked_instance text DEFAULT NULL)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  last_stamp bigint := coalesce((SELECT stamp FROM ticketd.journal WHERE sequence = name ORDER BY stamp DESC LIMIT 1), 0);
  new_stamp bigint := last_stamp + cardinality(written);
BEGIN
  IF new_stamp = last_stamp THEN RETURN; END IF;
  INSERT INTO ticketd.journal VALUES (name, new_stamp, coalesce(checked_instance, ticketd.instance()), written);
  DELETE FROM ticketd.journal WHERE sequence = name AND stamp > last_stamp - 200000 AND stamp <= new_stamp - 200000;
END $$;
