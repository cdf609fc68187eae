-- A node as an acceptor in the rounds of a gapless sequence. The shapes are those of
-- server/core/protocol/acceptor.ts, as server/postgres/ledger-wire.ts writes them.
--
-- A connection keeps its plans, and may have made them while the tables were empty. So the
-- functions that read ledgers turn off every kind of plan but the walk along an index.

CREATE OR REPLACE FUNCTION ticketd.entry_to_wire(e ticketd.entries) RETURNS jsonb LANGUAGE sql STABLE AS $$
  SELECT jsonb_build_array(e.kind, e.period, e.first::text, e.number::text, e.key, e.at_ms, e.caller)
$$;

-- The only writer of entries. `batches` has objects with a scope, an index and entries.
CREATE OR REPLACE FUNCTION ticketd.store_entries(name text, batches jsonb[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO ticketd.entries (sequence, scope, batch, kind, period, first, number, key, at_ms, caller)
  SELECT name, b->>'scope', (b->'index')::bigint,
    e->>0, e->>1, (e->>2)::bigint, (e->>3)::bigint, e->>4, (e->5)::bigint, e->>6
  FROM unnest(batches) b, jsonb_array_elements(b->'entries') e
  ON CONFLICT ON CONSTRAINT entries_pk DO NOTHING;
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
CREATE OR REPLACE FUNCTION ticketd.write_journal(name text, written text[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  last_stamp bigint := coalesce((SELECT stamp FROM ticketd.journal WHERE sequence = name ORDER BY stamp DESC LIMIT 1), 0);
  new_stamp bigint := last_stamp + cardinality(written);
BEGIN
  IF new_stamp = last_stamp THEN RETURN; END IF;
  INSERT INTO ticketd.journal VALUES (name, new_stamp, ticketd.instance(), written);
  DELETE FROM ticketd.journal WHERE sequence = name AND stamp > last_stamp - 200000 AND stamp <= new_stamp - 200000;
END $$;

-- Starts both steps of a round. Each raises a mark of the member's own, so that receipts work.
CREATE OR REPLACE FUNCTION ticketd.enter_round(request jsonb, era bigint, OUT refusal text, OUT ledger ticketd.ledgers, OUT receipt jsonb)
LANGUAGE plpgsql AS $$
DECLARE
  r record;
  slot integer;
  mark bigint;
BEGIN
  SELECT * INTO r FROM ticketd.enter_reservation(request);
  refusal := r.refusal;
  IF refusal IS NOT NULL THEN RETURN; END IF;
  IF request->>'instance' <> ticketd.instance() THEN refusal := 'restarted'; RETURN; END IF;
  INSERT INTO ticketd.ledgers AS l (sequence, highest_promise, era) VALUES ((r.seq).name, request->>'ballot', era)
  ON CONFLICT ON CONSTRAINT ledgers_pk DO UPDATE
  SET highest_promise = greatest(l.highest_promise, excluded.highest_promise), era = greatest(l.era, excluded.era)
  RETURNING * INTO ledger;
  -- As writesSlotOf in acceptor.ts.
  slot := (r.member->>'offset')::integer + 1024 * mod((r.member->>'joinedVersion')::bigint, 1 << 20);
  mark := ticketd.mark_of((r.seq).name, slot) + 1;
  PERFORM ticketd.raise_mark((r.seq).name, slot, mark);
  receipt := ticketd.receipt(r.member->>'nodeId', (r.seq).name, slot, mark);
END $$;

-- One statement, so that all of it is of one moment. The limit is MAX_PROPOSAL_BYTES in acceptor.ts.
CREATE OR REPLACE FUNCTION ticketd.report_scopes(name text, questions jsonb) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
DECLARE
  ledger ticketd.ledgers;
BEGIN
  SELECT * INTO ledger FROM ticketd.ledgers WHERE sequence = name;
  RETURN jsonb_build_object('highestPromise', coalesce(ledger.highest_promise, ''), 'reports', ARRAY(
    SELECT jsonb_build_array(s.scope, greatest(s.promised, ledger.copied_promise, ''), s.accepted, s.proposal,
      coalesce(s.own, false), coalesce(s.held[cardinality(s.held)] - 1, 0), ARRAY(
        SELECT entry FROM jsonb_array_elements_text(s.question->'keys') asked, LATERAL (
          SELECT ticketd.entry_to_wire(e) AS entry FROM ticketd.entries e
          WHERE e.sequence || E'\n' || e.scope || E'\n' || e.key = name || E'\n' || s.scope || E'\n' || asked LIMIT 1
        ) by_key WHERE s.held <> '{}'
        UNION ALL
        SELECT entry FROM jsonb_array_elements_text(s.question->'periods') asked, LATERAL (
          SELECT ticketd.entry_to_wire(e) AS entry FROM ticketd.entries e
          WHERE e.sequence = name AND e.scope = s.scope AND e.period = asked ORDER BY e.number DESC LIMIT 1
        ) last_of_period WHERE s.held <> '{}'))
    FROM (
      SELECT question, question->>'scope' COLLATE "C" AS scope, promised, accepted, proposal, own, held,
        sum(pg_column_size(proposal)) OVER (ROWS UNBOUNDED PRECEDING) - pg_column_size(proposal) AS bytes_before
      FROM jsonb_array_elements(questions) question LEFT JOIN LATERAL (
        SELECT * FROM ticketd.scopes WHERE sequence = name AND scope = question->>'scope' LIMIT 1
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
  INSERT INTO ticketd.scopes AS s (sequence, scope, promised)
  SELECT name, question->>'scope', request->>'ballot' FROM jsonb_array_elements(request->'questions') question
  ON CONFLICT ON CONSTRAINT scopes_pk DO UPDATE SET promised = excluded.promised WHERE s.promised < excluded.promised;
  RETURN ticketd.report_scopes(name, request->'questions') || jsonb_build_object('receipt', r.receipt);
END $$;

CREATE OR REPLACE FUNCTION ticketd.accept(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET lock_timeout = '2s'
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  r record;
  name text := request->'definition'->>'name';
  ballot text COLLATE "C" := request->>'ballot';
  taken text[];
  decided jsonb[];
BEGIN
  SELECT * INTO r FROM ticketd.enter_round(request - 'proposals',
    coalesce((request->'membership'->>'orderedClosedVersion')::bigint, 0));
  IF r.refusal IS NOT NULL THEN RETURN ticketd.refuse(r.refusal); END IF;
  WITH stored AS (
    INSERT INTO ticketd.scopes AS s (sequence, scope, promised, accepted, own, proposal, held)
    SELECT name, p->>'scope', ballot, ballot, true, p->'proposal',
      ticketd.with_batches('{}', ARRAY[(p->'proposal'->'previous'->'index')::bigint])
    FROM jsonb_array_elements(request->'proposals') p WHERE (r.ledger).copied_promise <= ballot
    ON CONFLICT ON CONSTRAINT scopes_pk DO UPDATE SET promised = ballot, accepted = ballot, own = true,
      proposal = excluded.proposal, held = ticketd.with_batches(s.held, ARRAY[excluded.held[1]])
    WHERE s.promised <= ballot
    RETURNING scope, proposal->'previous' AS previous
  )
  SELECT coalesce(array_agg(scope), '{}'),
    array_agg(previous || jsonb_build_object('scope', scope)) FILTER (WHERE previous IS NOT NULL)
  INTO taken, decided FROM stored;
  PERFORM ticketd.store_entries(name, decided);
  PERFORM ticketd.write_journal(name, taken);
  RETURN jsonb_build_object('receipt', r.receipt, 'outbid', ARRAY(
    SELECT p->>'scope' FROM jsonb_array_elements(request->'proposals') p
    WHERE cardinality(taken) < jsonb_array_length(request->'proposals') AND p->>'scope' <> ALL (taken)));
END $$;
