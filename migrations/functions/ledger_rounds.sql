-- A node as an acceptor in the rounds of a gapless sequence.

-- Starts both steps of a round, and a settle. Each raises a mark of the member's own, so that receipts work.
CREATE OR REPLACE FUNCTION ticketd.enter_round(request jsonb, era bigint, OUT refusal text, OUT ledger ticketd.ledgers, OUT receipt jsonb)
LANGUAGE plpgsql AS $$
DECLARE
  r record;
  schema_version integer := request->>'schemaVersion';
  slot integer;
  mark bigint;
BEGIN
  SELECT * INTO r FROM ticketd.enter_reservation(request);
  refusal := r.refusal;
  IF refusal IS NOT NULL THEN RETURN; END IF;
  -- As is_too_old, from the two rows that are read here anyway.
  IF schema_version < ((r.seq).definition->>'needsSchema')::integer THEN refusal := 'definition'; RETURN; END IF;
  INSERT INTO ticketd.ledgers AS l (sequence, highest_promise, era, needs_schema)
  VALUES ((r.seq).name, coalesce(request->>'ballot', ''), era, coalesce((request->>'needsSchema')::integer, 0))
  ON CONFLICT ON CONSTRAINT ledgers_pk DO UPDATE SET highest_promise = greatest(l.highest_promise, excluded.highest_promise),
    era = greatest(l.era, excluded.era), needs_schema = greatest(l.needs_schema, excluded.needs_schema)
  WHERE (schema_version < l.needs_schema) IS NOT TRUE
  RETURNING * INTO ledger;
  IF NOT FOUND THEN refusal := 'definition'; RETURN; END IF;
  -- As writesSlotOf in acceptor.ts.
  slot := (r.member->>'offset')::integer + 1024 * mod((r.member->>'joinedVersion')::bigint, 1 << 20);
  mark := ticketd.mark_of((r.seq).name, slot) + 1;
  PERFORM ticketd.raise_mark((r.seq).name, slot, mark);
  receipt := ticketd.receipt(r.member->>'nodeId', (r.seq).name, slot, mark);
END $$;

-- What the ledger has on a question's keys and periods.
CREATE OR REPLACE FUNCTION ticketd.entries_asked(name text, of_scope text, question jsonb) RETURNS jsonb[] LANGUAGE plpgsql STABLE AS $$
DECLARE
  answer jsonb[] := ARRAY(
    SELECT wire FROM jsonb_array_elements_text(question->'keys') asked, LATERAL (
      SELECT wire FROM ticketd.lines
      WHERE sequence || E'\n' || scope || E'\n' || key = name || E'\n' || of_scope || E'\n' || asked LIMIT 2
    ) by_key
    UNION ALL
    SELECT wire FROM jsonb_array_elements_text(question->'periods') asked, LATERAL (
      SELECT wire FROM ticketd.lines
      WHERE sequence = name AND scope = of_scope AND period = asked ORDER BY number DESC FETCH FIRST ROW WITH TIES
    ) last_of_period);
BEGIN
  IF question ? 'numbers' THEN
    answer := answer || ARRAY(
      SELECT wire FROM jsonb_array_elements(question->'numbers') asked, LATERAL (
        SELECT wire FROM ticketd.lines
        WHERE sequence = name AND scope = of_scope AND period = asked->>0
          AND number BETWEEN (asked->>1)::bigint AND (asked->>1)::bigint AND key <> '' ORDER BY number LIMIT 2
      ) by_number);
  END IF;
  IF question @> '{"lastKeys": true}' THEN
    answer := answer || ARRAY(
      SELECT wire FROM jsonb_array_elements_text(question->'periods') asked, LATERAL (
        (SELECT number FROM ticketd.entries
          WHERE sequence = name AND scope = of_scope AND period = asked AND key <> '' ORDER BY number DESC LIMIT 1)
        UNION ALL
        (SELECT number FROM ticketd.imports WHERE sequence = name AND scope = of_scope AND period = asked ORDER BY number DESC LIMIT 1)
      ) last, LATERAL (
        SELECT wire FROM ticketd.lines
        WHERE sequence = name AND scope = of_scope AND period = asked
          AND number BETWEEN last.number AND last.number AND key <> '' ORDER BY number LIMIT 2
      ) keyed);
  END IF;
  RETURN answer;
END $$;

-- It is STABLE, so that all of it is of one moment. The limit is MAX_PROPOSAL_BYTES in acceptor.ts.
CREATE OR REPLACE FUNCTION ticketd.report_scopes(name text, questions jsonb, brief boolean) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
DECLARE
  ledger ticketd.ledgers;
BEGIN
  SELECT * INTO ledger FROM ticketd.ledgers WHERE sequence = name;
  RETURN jsonb_build_object('highestPromise', coalesce(ledger.highest_promise, ''), 'reports', ARRAY(
    SELECT jsonb_build_array(scope, greatest(promised, ledger.copied_promise, ''), accepted,
      CASE WHEN moved > 1 THEN ticketd.whole_proposal(name, scope, proposal) ELSE proposal END,
      coalesce(own, false), coalesce(held[cardinality(held)] - 1, 0),
      CASE WHEN held <> '{}' THEN ticketd.entries_asked(name, scope, question) ELSE '{}' END, coalesce(held, '{}'))
    FROM (
      SELECT question, question->>'scope' COLLATE "C" AS scope, stored.*,
        sum(pg_column_size(proposal) * moved) OVER (ROWS UNBOUNDED PRECEDING) - pg_column_size(proposal) * moved AS bytes_before
      FROM jsonb_array_elements(questions) question LEFT JOIN LATERAL (
        SELECT promised, accepted, proposal, own, held,
          greatest(1, CASE WHEN NOT (unsettled OR brief) THEN (proposal->'settled')::bigint END) AS moved
        FROM ticketd.scopes WHERE sequence = name AND scope = question->>'scope' LIMIT 1
      ) stored ON true
    ) s WHERE coalesce(bytes_before, 0) < 1000000));
END $$;

CREATE OR REPLACE FUNCTION ticketd.promise(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET lock_timeout = '2s'
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  r record;
  name text := request->'definition'->>'name';
BEGIN
  SELECT * INTO r FROM ticketd.enter_round(request - 'questions', 0);
  IF r.refusal IS NOT NULL THEN RETURN ticketd.refuse(r.refusal); END IF;
  INSERT INTO ticketd.scopes AS s (sequence, scope, promised, unsettled)
  SELECT name, question->>'scope', request->>'ballot', false FROM jsonb_array_elements(request->'questions') question
  ON CONFLICT ON CONSTRAINT scopes_pk DO UPDATE SET promised = excluded.promised WHERE s.promised < excluded.promised;
  RETURN ticketd.report_scopes(name, request->'questions', false) || jsonb_build_object('receipt', r.receipt);
END $$;

-- The scopes in which the ledger has a key of the proposed batch.
CREATE OR REPLACE FUNCTION ticketd.with_known_keys(name text, proposals jsonb) RETURNS text[] LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN ARRAY(
    SELECT of_scope FROM (
      SELECT p->>'scope' AS of_scope, p->'proposal'->'batch'->'entries' AS entries FROM jsonb_array_elements(proposals) p OFFSET 0
    ) proposed, LATERAL (
      SELECT FROM jsonb_array_elements(entries) e, LATERAL (
        SELECT FROM ticketd.lines
        WHERE sequence || E'\n' || scope || E'\n' || key = name || E'\n' || of_scope || E'\n' || (e->>4) LIMIT 1) by_key
      LIMIT 1) known);
END $$;

CREATE OR REPLACE FUNCTION ticketd.accept(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET lock_timeout = '2s'
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  r record;
  name text := request->'definition'->>'name';
  ballot text COLLATE "C" := request->>'ballot';
  now_ms bigint := ticketd.clock_ms();
  -- As isUnpromised in ledger.ts.
  unpromised boolean := split_part(ballot, '.', 4) <> '';
  conflicts text[];
  refused text[];
  taken text[];
  decided jsonb[];
BEGIN
  SELECT * INTO r FROM ticketd.enter_round(request - 'proposals',
    coalesce((request->'membership'->>'orderedClosedVersion')::bigint, 0));
  IF r.refusal IS NOT NULL THEN RETURN ticketd.refuse(r.refusal); END IF;
  conflicts := ticketd.conflicts_in(name, ARRAY(
    SELECT batch || jsonb_build_object('scope', p->'scope')
    FROM jsonb_array_elements(request->'proposals') p, jsonb_each(p->'proposal') parts(part, batch)));
  refused := conflicts;
  IF unpromised THEN refused := refused || ticketd.with_known_keys(name, request->'proposals'); END IF;
  WITH stored AS (
    INSERT INTO ticketd.scopes AS s (sequence, scope, promised, accepted, own, proposal, held, unsettled, accepted_ms)
    SELECT name, p->>'scope', ballot, ballot, true, p->'proposal',
      ticketd.with_batches('{}', ARRAY[(p->'proposal'->'previous'->'index')::bigint]), true, now_ms
    FROM jsonb_array_elements(request->'proposals') p WHERE (r.ledger).copied_promise <= ballot AND p->>'scope' <> ALL (refused)
    ON CONFLICT ON CONSTRAINT scopes_pk DO UPDATE SET promised = ballot, accepted = ballot, own = true, unsettled = true,
      accepted_ms = now_ms, proposal = excluded.proposal, held = ticketd.with_batches(s.held, ARRAY[excluded.held[1]])
    WHERE s.promised < ballot OR (s.promised = ballot AND NOT unpromised)
    RETURNING scope, proposal->'previous' AS previous
  )
  SELECT coalesce(array_agg(scope), '{}'),
    array_agg(previous || jsonb_build_object('scope', scope)) FILTER (WHERE previous IS NOT NULL)
  INTO taken, decided FROM stored;
  IF decided IS NOT NULL THEN PERFORM ticketd.store_entries(name, decided); END IF;
  PERFORM ticketd.write_journal(name, taken, request->>'instance');
  IF cardinality(taken) = jsonb_array_length(request->'proposals') THEN
    RETURN jsonb_build_object('receipt', r.receipt, 'outbid', '[]'::jsonb, 'conflicts', '[]'::jsonb);
  END IF;
  RETURN jsonb_build_object('receipt', r.receipt,
    'outbid', ARRAY(SELECT p->>'scope' FROM jsonb_array_elements(request->'proposals') p WHERE p->>'scope' <> ALL (taken)),
    -- A proposal that was overtaken may well differ from what has been decided since.
    'conflicts', ARRAY(SELECT scope FROM ticketd.scopes
      WHERE sequence = name AND scope = ANY (conflicts) AND greatest(promised, (r.ledger).copied_promise) <= ballot ORDER BY scope));
END $$;
