-- One run of a node's database: how it is told from the last, and how it comes to be believed.
-- server/core/protocol/instance.ts has the shapes, and what servers conclude from them.

-- Changes with a restart, with a backend's crash (which empties the unlogged table), and when the
-- tables are truncated or loaded again.
CREATE OR REPLACE FUNCTION ticketd.instance() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  token text;
BEGIN
  -- A standby cannot read an unlogged table.
  IF NOT pg_is_in_recovery() THEN
    SELECT concat(extract(epoch FROM began_at), '-', xmin) INTO token FROM ticketd.run;
  END IF;
  RETURN concat_ws('/', (pg_control_system()).system_identifier, extract(epoch FROM pg_postmaster_start_time()),
    current_database(), token, pg_relation_filenode('ticketd.sequences'), pg_relation_filenode('ticketd.marks'));
END $$;

-- A database that cannot write stays without a token, and is another instance once it has one.
CREATE OR REPLACE FUNCTION ticketd.begin_run() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF pg_is_in_recovery() THEN RETURN; END IF;
  IF EXISTS (SELECT FROM ticketd.run) THEN RETURN; END IF;
  BEGIN
    INSERT INTO ticketd.run DEFAULT VALUES ON CONFLICT DO NOTHING;
  EXCEPTION WHEN OTHERS THEN NULL;
  END;
END $$;

CREATE OR REPLACE FUNCTION ticketd.describe_life(current text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  life ticketd.life := (SELECT l FROM ticketd.life l);
  now_ms bigint := ticketd.clock_ms();
  has_pulsed boolean := coalesce(life.pulse->>'instance' = current, false);
  inherited jsonb := CASE WHEN has_pulsed THEN life.inherited_pulse ELSE life.pulse END;
  confirmed boolean := coalesce(life.confirmed_instance = current, false);
BEGIN
  RETURN jsonb_strip_nulls(jsonb_build_object(
    'startedMs', floor(extract(epoch FROM pg_postmaster_start_time()) * 1000),
    'sinceMs', CASE WHEN confirmed THEN life.since_ms END,
    'compared', confirmed AND life.compared,
    'pulse', CASE WHEN has_pulsed THEN life.pulse END,
    'inheritedPulse', inherited,
    'namesAllowedIn', coalesce(life.names_allowed_in, 0),
    'sightings', (
      SELECT coalesce(jsonb_agg(jsonb_build_object('nodeId', node_id, 'instance', instance, 'sinceMs', since_ms,
        'seenMs', seen_ms, 'ageMs', now_ms - heard_ms) ORDER BY node_id), '[]')
      FROM ticketd.sightings)));
END $$;

-- A receipt of another instance may be a copy's, and no proof against this one.
CREATE OR REPLACE FUNCTION ticketd.is_fenced_by(receipt jsonb) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  current text := ticketd.instance();
BEGIN
  RETURN coalesce(receipt->>'instance' = current, false) OR NOT EXISTS (
    SELECT FROM ticketd.life WHERE confirmed_instance = current
      AND (compared OR (receipt->>'atMs')::bigint > since_ms + 2 * ticketd.clock_tolerance_ms()));
END $$;

-- `since_ms` rises from each instance to the next, whatever the clocks do.
CREATE OR REPLACE FUNCTION ticketd.record_confirmation(after_ms bigint, is_compared boolean) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO ticketd.life AS held (confirmed_instance, since_ms, compared)
  VALUES (ticketd.instance(), greatest(ticketd.clock_ms(), after_ms + 1), is_compared)
  ON CONFLICT ON CONSTRAINT life_pk DO UPDATE SET confirmed_instance = excluded.confirmed_instance,
    since_ms = CASE WHEN held.confirmed_instance = excluded.confirmed_instance THEN held.since_ms
      ELSE greatest(excluded.since_ms, held.since_ms + 1) END,
    compared = excluded.compared OR coalesce(held.confirmed_instance = excluded.confirmed_instance AND held.compared, false);
END $$;

CREATE OR REPLACE FUNCTION ticketd.confirm(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET lock_timeout = '2s' AS $$
DECLARE
  me ticketd.node := ticketd.enter(request, false);
BEGIN
  IF me.node_id IS NULL OR me.phase = 'joining' THEN RETURN ticketd.refuse('unfit'); END IF;
  IF me.membership <> request->'membership' THEN RETURN ticketd.refuse('membership'); END IF;
  IF request->>'instance' <> ticketd.instance() THEN RETURN ticketd.refuse('restarted'); END IF;
  PERFORM ticketd.record_confirmation((request->>'afterMs')::bigint, (request->>'compared')::boolean);
  RETURN '{}';
END $$;

-- A write that every later instance should hold, with news of the peers. Servers do not queue for it:
-- if one is writing it, that will do.
CREATE OR REPLACE FUNCTION ticketd.pulse(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET lock_timeout = '2s' AS $$
DECLARE
  me ticketd.node := ticketd.enter(request, false);
  current text := ticketd.instance();
  now_ms bigint := ticketd.clock_ms();
BEGIN
  IF me.node_id IS NULL THEN RETURN ticketd.refuse('unfit'); END IF;
  PERFORM ticketd.try_mark();
  IF request @> '{"triesRoom": true}' THEN PERFORM ticketd.try_room(); END IF;
  IF NOT EXISTS (SELECT FROM ticketd.life) THEN INSERT INTO ticketd.life DEFAULT VALUES ON CONFLICT DO NOTHING; END IF;
  IF (request->>'namesAllowedIn')::bigint > (SELECT names_allowed_in FROM ticketd.life) THEN
    UPDATE ticketd.life SET names_allowed_in = greatest(names_allowed_in, (request->>'namesAllowedIn')::bigint);
  END IF;
  PERFORM FROM ticketd.life FOR UPDATE SKIP LOCKED;
  IF NOT FOUND THEN RETURN '{}'; END IF;
  UPDATE ticketd.life SET inherited_pulse = CASE WHEN pulse->>'instance' = current THEN inherited_pulse ELSE pulse END,
    pulse = jsonb_build_object('instance', current, 'count', coalesce((pulse->>'count')::bigint, 0) + 1, 'atMs', now_ms);
  INSERT INTO ticketd.sightings AS held
  SELECT "nodeId", instance, "sinceMs", least("seenMs", now_ms + ticketd.clock_tolerance_ms()), now_ms
  FROM jsonb_to_recordset(request->'sightings') s("nodeId" text, instance text, "sinceMs" bigint, "seenMs" bigint)
  ON CONFLICT ON CONSTRAINT sightings_pk DO UPDATE
  SET instance = excluded.instance, since_ms = excluded.since_ms, seen_ms = excluded.seen_ms, heard_ms = now_ms
  WHERE (held.since_ms, held.seen_ms) < (excluded.since_ms, excluded.seen_ms);
  -- Former members are remembered too, as the original of a copy may have been forced out of the copy.
  DELETE FROM ticketd.sightings WHERE node_id IN (
    SELECT node_id FROM ticketd.sightings ORDER BY heard_ms DESC
    OFFSET jsonb_array_length(request->'membership'->'members') + 8);
  RETURN '{}';
END $$;

-- A page for a levelling pass. One snapshot has the records and the membership that they stood under.
CREATE OR REPLACE FUNCTION ticketd.read_for_levelling(request jsonb) RETURNS jsonb LANGUAGE plpgsql STABLE SET lock_timeout = '2s' AS $$
DECLARE
  me ticketd.node;
BEGIN
  SELECT * INTO me FROM ticketd.node WHERE ticketd.same_lineage(membership, request->'membership');
  IF NOT FOUND THEN RETURN ticketd.refuse('unfit'); END IF;
  IF ticketd.knows_better(me, request) THEN RETURN ticketd.refuse('membership'); END IF;
  RETURN jsonb_build_object('records', ticketd.read_sequences(request));
END $$;
