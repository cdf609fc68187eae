-- Copying a gapless sequence from one node to another, as server/core/strategies/gapless/copy.ts does it.

CREATE OR REPLACE FUNCTION ticketd.describe_ledger(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET lock_timeout = '2s' AS $$
BEGIN
  RETURN ticketd.unless_too_old(request, jsonb_build_object('state', (
    SELECT jsonb_strip_nulls(jsonb_build_object('nodeId', me.node_id, 'instance', ticketd.instance(),
      'joining', me.phase = 'joining', 'era', coalesce(l.era, 0), 'highestPromise', coalesce(l.highest_promise, ''),
      'cursors', coalesce(l.cursors, '{}'), 'end', (
        SELECT jsonb_build_object('stamp', stamp, 'instance', instance) FROM ticketd.journal
        WHERE sequence = s.name ORDER BY stamp DESC LIMIT 1)))
    FROM ticketd.node me, ticketd.sequences s LEFT JOIN ticketd.ledgers l ON l.sequence = s.name
    WHERE s.name = request->'definition'->>'name' AND ticketd.same_identity(s.definition, request->'definition'))));
END $$;

CREATE OR REPLACE FUNCTION ticketd.read_journal(request jsonb) RETURNS jsonb LANGUAGE plpgsql STABLE SET lock_timeout = '2s'
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
  name text := request->'definition'->>'name';
  after_stamp bigint := request->'after'->>'stamp';
  last_row ticketd.journal;
BEGIN
  PERFORM FROM ticketd.journal WHERE sequence = name AND stamp = after_stamp AND instance = request->'after'->>'instance';
  IF NOT FOUND THEN RETURN '{"page": null}'; END IF;
  SELECT * INTO last_row FROM ticketd.journal
  WHERE sequence = name AND stamp >= after_stamp + (request->>'limit')::integer ORDER BY stamp LIMIT 1;
  IF NOT FOUND THEN
    SELECT * INTO last_row FROM ticketd.journal WHERE sequence = name ORDER BY stamp DESC LIMIT 1;
  END IF;
  RETURN jsonb_build_object('page', jsonb_build_object(
    'end', jsonb_build_object('stamp', last_row.stamp, 'instance', last_row.instance),
    'scopes', ARRAY(
      SELECT DISTINCT scope COLLATE "C" FROM ticketd.journal, unnest(scopes) scope
      WHERE sequence = name AND stamp > after_stamp AND stamp <= last_row.stamp ORDER BY 1)));
END $$;

CREATE OR REPLACE FUNCTION ticketd.read_batches(request jsonb) RETURNS jsonb LANGUAGE plpgsql STABLE SET lock_timeout = '2s'
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  name text := request->'definition'->>'name';
  room integer := request->>'limit';
  wanted jsonb;
  stored record;
  batches jsonb[] := '{}';
  finished integer := 0;
BEGIN
  FOR wanted IN SELECT jsonb_array_elements(request->'ranges') LOOP
    FOR stored IN
      SELECT batch, jsonb_agg(entry) AS entries FROM (
        SELECT batch, wire AS entry FROM ticketd.lines
        WHERE sequence = name AND scope = wanted->>'scope'
          AND batch >= (wanted->'from')::bigint AND batch < (wanted->'until')::bigint
        ORDER BY batch FETCH FIRST (room) ROWS WITH TIES
      ) page GROUP BY batch ORDER BY batch
    LOOP
      batches := array_append(batches, jsonb_build_object('scope', wanted->'scope', 'index', stored.batch, 'entries', stored.entries));
      room := room - jsonb_array_length(stored.entries);
    END LOOP;
    EXIT WHEN room <= 0;
    finished := finished + 1;
  END LOOP;
  RETURN ticketd.unless_too_old(request, jsonb_build_object('batches', batches, 'finished', finished));
END $$;

-- Starts a write by a copier, and locks the sequence. A fenced node may be behind in its membership.
CREATE OR REPLACE FUNCTION ticketd.enter_copy(request jsonb, OUT refusal text, OUT me ticketd.node, OUT ledger ticketd.ledgers)
LANGUAGE plpgsql AS $$
DECLARE
  seq_name text := request->'definition'->>'name';
BEGIN
  me := ticketd.enter(request, false);
  IF me.node_id IS NULL THEN
    me := ticketd.lock_node(request, false);
    IF me.node_id IS NULL OR NOT ticketd.is_fenced(me) OR ticketd.has_forgotten(me) THEN refusal := 'unfit'; RETURN; END IF;
    me.membership := request->'membership';
  END IF;
  IF me.membership <> request->'membership' THEN refusal := 'membership'; RETURN; END IF;
  IF ticketd.member(me) IS NULL THEN refusal := 'unfit'; RETURN; END IF;
  IF request->>'instance' <> ticketd.instance() THEN refusal := 'restarted'; RETURN; END IF;
  PERFORM FROM ticketd.sequences
  WHERE name = seq_name AND ticketd.same_identity(definition, request->'definition') FOR NO KEY UPDATE;
  IF NOT FOUND OR ticketd.is_too_old(request) THEN refusal := 'definition'; RETURN; END IF;
  INSERT INTO ticketd.ledgers (sequence) VALUES (seq_name) ON CONFLICT DO NOTHING;
  SELECT * INTO ledger FROM ticketd.ledgers WHERE sequence = seq_name;
END $$;

CREATE OR REPLACE FUNCTION ticketd.copy_ledger(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET lock_timeout = '2s'
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  r record;
  name text := request->'definition'->>'name';
  batches jsonb[] := ARRAY(
    SELECT jsonb_array_elements(request->'batches')
    UNION ALL SELECT p->'proposal'->'previous' || jsonb_build_object('scope', p->'scope')
    FROM jsonb_array_elements(request->'proposals') p WHERE p->'proposal' ? 'previous');
  conflicts text[];
  written text[];
BEGIN
  SELECT * INTO r FROM ticketd.enter_copy(request - '{batches,proposals}'::text[]);
  IF r.refusal IS NOT NULL THEN RETURN ticketd.refuse(r.refusal); END IF;
  conflicts := ARRAY(SELECT DISTINCT scope COLLATE "C" FROM unnest(ticketd.conflicts_in(name, batches)) scope ORDER BY 1);
  batches := ARRAY(SELECT b FROM unnest(batches) b WHERE b->>'scope' <> ALL (conflicts));
  written := ARRAY(
    SELECT b->>'scope' FROM unnest(batches) b
    UNION SELECT p->>'scope' FROM jsonb_array_elements(request->'proposals') p WHERE p->>'scope' <> ALL (conflicts));
  INSERT INTO ticketd.scopes AS s (sequence, scope, promised, accepted, proposal, accepted_ms)
  SELECT name, p->>'scope', p->>'ballot', p->>'ballot', p->'proposal', ticketd.clock_ms()
  FROM jsonb_array_elements(request->'proposals') p WHERE p->>'scope' <> ALL (conflicts)
  ON CONFLICT ON CONSTRAINT scopes_pk DO UPDATE SET promised = greatest(s.promised, excluded.promised),
    accepted = excluded.accepted, own = false, proposal = excluded.proposal, unsettled = true, accepted_ms = excluded.accepted_ms
  WHERE s.accepted < excluded.accepted;

  INSERT INTO ticketd.scopes AS s (sequence, scope, promised, unsettled, held)
  SELECT name, added.scope, '', false, ticketd.with_batches(
    coalesce((SELECT held FROM ticketd.scopes WHERE sequence = name AND scope = added.scope), '{}'), indexes)
  FROM (SELECT b->>'scope' AS scope, array_agg(DISTINCT (b->'index')::bigint) AS indexes FROM unnest(batches) b GROUP BY 1) added
  ON CONFLICT ON CONSTRAINT scopes_pk DO UPDATE SET held = excluded.held;
  PERFORM ticketd.store_entries(name, batches);
  PERFORM ticketd.settle_copied(name, written);
  PERFORM ticketd.write_journal(name, written, request->>'instance');

  UPDATE ticketd.ledgers SET era = greatest(era, (request->>'era')::bigint),
    copied_promise = greatest(copied_promise, request->>'promise'),
    highest_promise = greatest(highest_promise, request->>'promise'),
    needs_schema = greatest(needs_schema, (request->>'needsSchema')::integer),
    cursors = cursors || coalesce(request->'cursors', '{}')
  WHERE sequence = name;
  RETURN jsonb_build_object('conflicts', conflicts);
END $$;

CREATE OR REPLACE FUNCTION ticketd.drop_ledger(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET lock_timeout = '2s' AS $$
DECLARE
  r record;
  name text := request->'definition'->>'name';
BEGIN
  SELECT * INTO r FROM ticketd.enter_copy(request);
  IF r.refusal IS NOT NULL THEN RETURN ticketd.refuse(r.refusal); END IF;
  IF (r.me).phase <> 'joining' THEN RETURN ticketd.refuse('unfit'); END IF;
  IF (r.ledger).era BETWEEN (request->>'era')::bigint AND coalesce((request->'membership'->>'orderedClosedVersion')::bigint, 0)
  THEN RETURN '{"finished": true}'; END IF;
  -- In this order, so that a ledger which is half gone claims nothing that it lacks.
  UPDATE ticketd.ledgers SET cursors = '{}' WHERE sequence = name;
  DELETE FROM ticketd.journal WHERE sequence = name;
  DELETE FROM ticketd.scopes WHERE ctid = ANY (ARRAY(SELECT ctid FROM ticketd.scopes WHERE sequence = name LIMIT 20000));
  IF FOUND THEN RETURN '{"finished": false}'; END IF;
  DELETE FROM ticketd.entries WHERE ctid = ANY (ARRAY(SELECT ctid FROM ticketd.entries WHERE sequence = name LIMIT 20000));
  IF FOUND THEN RETURN '{"finished": false}'; END IF;
  DELETE FROM ticketd.imports WHERE ctid = ANY (ARRAY(SELECT ctid FROM ticketd.imports WHERE sequence = name LIMIT 20000));
  IF FOUND THEN RETURN '{"finished": false}'; END IF;
  DELETE FROM ticketd.fullest WHERE sequence = name;
  UPDATE ticketd.ledgers SET era = (request->>'era')::bigint, highest_promise = '', copied_promise = '' WHERE sequence = name;
  RETURN '{"finished": true}';
END $$;
