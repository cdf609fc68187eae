-- Moving a decided proposal's batch into the ledger. The proposal then keeps only its last entry and its
-- size, and is put together again for whoever asks. So a settle changes nothing that a round can see.

CREATE OR REPLACE FUNCTION ticketd.settled_proposal(batch jsonb) RETURNS jsonb LANGUAGE sql STABLE AS $$
  SELECT jsonb_build_object('settled', jsonb_array_length(batch->'entries'),
    'batch', jsonb_build_object('index', batch->'index', 'entries', jsonb_path_query_array(batch, '$.entries[last]')))
$$;

CREATE OR REPLACE FUNCTION ticketd.whole_proposal(name text, of_scope text, proposal jsonb) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
DECLARE
  last_entry jsonb := proposal->'batch'->'entries'->0;
  wanted bigint := proposal->'batch'->'index';
BEGIN
  RETURN jsonb_set(proposal, '{batch,entries}', to_jsonb(ARRAY(
    SELECT wire FROM ticketd.lines WHERE sequence = name AND scope = of_scope AND batch BETWEEN wanted AND wanted
      AND (number, kind, period) <> ((last_entry->>3)::bigint, last_entry->>0, last_entry->>1)
    ORDER BY batch) || last_entry));
END $$;

CREATE OR REPLACE FUNCTION ticketd.settle(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET lock_timeout = '2s'
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  r record;
  name text := request->'definition'->>'name';
  -- As ballotOf in ledger.ts. A round after the closing may have recorded an earlier proposal as lost.
  lowest text COLLATE "C" := lpad(to_hex(coalesce((request->'membership'->>'orderedClosedVersion')::bigint, 0)), 14, '0');
  batches jsonb[];
  conflicts text[];
  moved text[] := '{}';
  one jsonb;
BEGIN
  SELECT * INTO r FROM ticketd.enter_round(request - 'decided', 0);
  IF r.refusal IS NOT NULL THEN RETURN ticketd.refuse(r.refusal); END IF;
  batches := ARRAY(
    SELECT proposal->'batch' || jsonb_build_object('scope', d->'scope') FROM jsonb_array_elements(request->'decided') d, LATERAL (
      SELECT accepted, unsettled, proposal FROM ticketd.scopes WHERE sequence = name AND scope = d->>'scope' LIMIT 1
    ) s WHERE unsettled AND accepted = d->>'ballot' AND accepted >= lowest);
  conflicts := ticketd.conflicts_in(name, batches);
  batches := ARRAY(SELECT b FROM unnest(batches) b WHERE b->>'scope' <> ALL (conflicts));
  PERFORM ticketd.store_entries(name, batches);
  -- As a join, a plan from when the table was small would walk every scope of the sequence.
  FOREACH one IN ARRAY batches LOOP
    UPDATE ticketd.scopes SET unsettled = false, proposal = ticketd.settled_proposal(one),
      held = CASE WHEN one->'entries' = '[]' THEN held ELSE ticketd.with_batches(held, ARRAY[(one->'index')::bigint]) END
    WHERE sequence = name AND scope = one->>'scope';
    moved := array_append(moved, one->>'scope');
  END LOOP;
  PERFORM ticketd.write_journal(name, moved, request->>'instance');
  RETURN jsonb_build_object('receipt', r.receipt, 'conflicts', conflicts);
END $$;

-- Settles each of these scopes' proposals whose very batch a copy has brought.
CREATE OR REPLACE FUNCTION ticketd.settle_copied(name text, written text[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  of_scope text;
  proposed jsonb;
  wanted bigint;
BEGIN
  FOREACH of_scope IN ARRAY written LOOP
    SELECT CASE WHEN unsettled THEN proposal->'batch' END INTO proposed FROM ticketd.scopes WHERE sequence = name AND scope = of_scope;
    wanted := proposed->'index';
    CONTINUE WHEN proposed IS NULL;
    IF (SELECT array_agg(e ORDER BY e) FROM jsonb_array_elements(proposed->'entries') e) = (
      SELECT array_agg(wire ORDER BY wire) FROM (
        SELECT wire FROM ticketd.lines WHERE sequence = name AND scope = of_scope AND batch BETWEEN wanted AND wanted ORDER BY batch
      ) stored)
    THEN
      UPDATE ticketd.scopes SET unsettled = false, proposal = ticketd.settled_proposal(proposed) WHERE sequence = name AND scope = of_scope;
    END IF;
  END LOOP;
END $$;

-- Of every sequence, the next proposals that no server has settled in time: ABANDONED_MS in acceptor.ts.
-- The page is cut as a report is.
CREATE OR REPLACE FUNCTION ticketd.read_unsettled(request jsonb) RETURNS jsonb LANGUAGE plpgsql STABLE SET lock_timeout = '2s'
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  now_ms bigint := ticketd.clock_ms();
  after text := coalesce((request->'after'->>'sequence') || E'\n' || (request->'after'->>'scope'), '');
BEGIN
  RETURN jsonb_build_object('unsettled', ARRAY(
    SELECT jsonb_build_array(sequence, scope) FROM (
      SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (
        SELECT sequence, scope, pg_column_size(proposal) AS bytes FROM ticketd.scopes
        WHERE unsettled AND sequence || E'\n' || scope > after AND accepted <> '' AND abs(now_ms - accepted_ms) >= 2000
        ORDER BY sequence || E'\n' || scope LIMIT (request->>'limit')::integer) found
    ) page WHERE bytes_before < 1000000));
END $$;

CREATE OR REPLACE FUNCTION ticketd.has_unsettled() RETURNS boolean LANGUAGE sql AS $$
  SELECT ticketd.read_unsettled('{"limit": 1}')->'unsettled' <> '[]'
$$;
