-- Reading a gapless sequence, with no lock. A node that cannot write still answers.

-- Null if it may answer. A read that names an instance is a vote, and is held to the rules of a round.
CREATE OR REPLACE FUNCTION ticketd.refusal_to_read(request jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  reason text;
BEGIN
  IF NOT request ? 'instance' THEN RETURN NULL; END IF;
  reason := ticketd.gate(request, (SELECT n FROM ticketd.node n));
  RETURN CASE WHEN reason IS NOT NULL THEN ticketd.refuse(reason) END;
END $$;

-- Ends every read of a ledger. It comes last, so that it sees the mark of whatever has been read.
CREATE OR REPLACE FUNCTION ticketd.unless_too_old(request jsonb, answer jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
  RETURN CASE WHEN ticketd.is_too_old(request) THEN ticketd.refuse('definition') ELSE answer END;
END $$;

CREATE OR REPLACE FUNCTION ticketd.read_scopes(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET lock_timeout = '2s'
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  refusal jsonb := ticketd.refusal_to_read(request);
BEGIN
  IF refusal IS NOT NULL THEN RETURN refusal; END IF;
  RETURN ticketd.unless_too_old(request,
    ticketd.report_scopes(request->'definition'->>'name', request->'questions', request @> '{"brief": true}'));
END $$;

CREATE OR REPLACE FUNCTION ticketd.read_heads(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET lock_timeout = '2s'
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  refusal jsonb := ticketd.refusal_to_read(request);
  name text := request->'definition'->>'name';
  heads jsonb[];
BEGIN
  IF refusal IS NOT NULL THEN RETURN refusal; END IF;
  IF request ? 'scopes' THEN
    heads := ARRAY(
      SELECT head FROM jsonb_array_elements_text(request->'scopes') asked, LATERAL (
        SELECT jsonb_build_array(scope, accepted, held) AS head FROM ticketd.scopes WHERE sequence = name AND scope = asked LIMIT 1
      ) stored);
  ELSE
    heads := ARRAY(
      SELECT jsonb_build_array(scope, accepted, held) FROM ticketd.scopes
      WHERE sequence = name AND scope >= request->>'from' ORDER BY scope LIMIT (request->>'limit')::integer);
  END IF;
  RETURN ticketd.unless_too_old(request, jsonb_build_object('heads', heads));
END $$;

-- Where a page begins within one of its scopes.
CREATE OR REPLACE FUNCTION ticketd.start_in(request jsonb, scope text, OUT period text, OUT number bigint) LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
  period := CASE WHEN scope = request->'after'->>'scope' THEN request->'after'->>'period' ELSE coalesce(request->>'period', '') END;
  number := CASE WHEN scope = request->'after'->>'scope' THEN (request->'after'->>'number')::bigint ELSE 0 END;
END $$;

-- The 500 is MAX_PAGE_SCOPES in acceptor.ts.
CREATE OR REPLACE FUNCTION ticketd.read_page_scopes(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET lock_timeout = '2s'
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  refusal jsonb := ticketd.refusal_to_read(request);
  name text := request->'definition'->>'name';
  last_period text := coalesce(request->>'period', '9999');
  last_only boolean := request @> '{"lastOnly": true}';
  room integer := request->>'limit';
  head record;
  start record;
  scopes text[] := '{}';
BEGIN
  IF refusal IS NOT NULL THEN RETURN refusal; END IF;
  FOR head IN
    SELECT scope, CASE WHEN unsettled THEN proposal END AS proposal FROM ticketd.scopes
    WHERE sequence = name AND scope >= request->'after'->>'scope' ORDER BY scope LIMIT 500
  LOOP
    scopes := array_append(scopes, head.scope);
    start := ticketd.start_in(request, head.scope);
    room := room - coalesce(jsonb_array_length(head.proposal->'batch'->'entries'), 0) - (
      SELECT count(*) FROM (
        SELECT FROM ticketd.lines
        WHERE sequence = name AND scope = head.scope AND (period, number) > (start.period, start.number) AND period <= last_period
        ORDER BY period, number LIMIT CASE WHEN last_only THEN 1 ELSE room END) counted);
    EXIT WHEN room <= 0;
  END LOOP;
  RETURN ticketd.unless_too_old(request, jsonb_build_object('scopes', scopes, 'more', room <= 0 OR cardinality(scopes) = 500));
END $$;

CREATE OR REPLACE FUNCTION ticketd.line_as_batch(scope text, batch bigint, wire jsonb) RETURNS jsonb LANGUAGE sql STABLE AS $$
  SELECT jsonb_build_object('scope', scope, 'index', batch, 'entries', jsonb_build_array(wire))
$$;

-- The entries at the highest number of each period, from one place on.
CREATE OR REPLACE FUNCTION ticketd.last_entries(name text, of_scope text, in_period text, after bigint, last_period text, room integer)
RETURNS jsonb[] LANGUAGE plpgsql STABLE AS $$
DECLARE
  batches jsonb[] := '{}';
BEGIN
  WHILE cardinality(batches) < room LOOP
    SELECT period INTO in_period FROM ticketd.lines
    WHERE sequence = name AND scope = of_scope AND (period, number) > (in_period, after) AND period <= last_period
    ORDER BY period, number LIMIT 1;
    EXIT WHEN NOT FOUND;
    batches := batches || ARRAY(
      SELECT ticketd.line_as_batch(scope, batch, wire) FROM ticketd.lines
      WHERE sequence = name AND scope = of_scope AND period = in_period ORDER BY number DESC FETCH FIRST ROW WITH TIES);
    after := batches[cardinality(batches)]->'entries'->0->>3;
  END LOOP;
  RETURN batches;
END $$;

-- What bounds a page's first and last numbers: the entries at or before its start, and the run beyond its end.
CREATE OR REPLACE FUNCTION ticketd.edges_of(name text, after jsonb, last_batch jsonb) RETURNS jsonb[] LANGUAGE plpgsql STABLE AS $$
DECLARE
  last_entry jsonb := last_batch->'entries'->0;
  beyond bigint := (
    SELECT number FROM ticketd.entries
    WHERE sequence = name AND scope = last_batch->>'scope' AND period = last_entry->>1 AND number > (last_entry->>3)::bigint
    ORDER BY number LIMIT 1);
BEGIN
  RETURN ARRAY(
    (SELECT ticketd.line_as_batch(scope, batch, wire) FROM ticketd.lines
      WHERE sequence = name AND scope = after->>'scope' AND period = after->>'period' AND number <= (after->>'number')::bigint
      ORDER BY number DESC FETCH FIRST ROW WITH TIES)
    UNION ALL
    (SELECT ticketd.line_as_batch(scope, batch, wire) FROM ticketd.lines
      WHERE sequence = name AND scope = last_batch->>'scope' AND period = last_entry->>1 AND number BETWEEN beyond AND beyond AND key = ''
      ORDER BY number));
END $$;

CREATE OR REPLACE FUNCTION ticketd.read_entries(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET lock_timeout = '2s'
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  refusal jsonb := ticketd.refusal_to_read(request);
  name text := request->'definition'->>'name';
  last_period text := coalesce(request->>'period', '9999');
  last_only boolean := request @> '{"lastOnly": true}';
  room integer := request->>'limit';
  asked text;
  start record;
  batches jsonb[] := '{}';
  more jsonb[];
  one jsonb;
BEGIN
  IF refusal IS NOT NULL THEN RETURN refusal; END IF;
  FOR asked IN SELECT jsonb_array_elements_text(request->'scopes') LOOP
    start := ticketd.start_in(request, asked);
    IF last_only THEN
      more := ticketd.last_entries(name, asked, start.period, start.number, last_period, room);
    ELSE
      more := ARRAY(
        SELECT ticketd.line_as_batch(scope, batch, wire) FROM ticketd.lines
        WHERE sequence = name AND scope = asked AND (period, number) > (start.period, start.number) AND period <= last_period
        ORDER BY period, number FETCH FIRST (room) ROWS WITH TIES);
    END IF;
    -- Appending in place, where `||` would copy the page for each scope.
    FOREACH one IN ARRAY more LOOP batches := array_append(batches, one); END LOOP;
    room := room - cardinality(more);
    EXIT WHEN room <= 0;
  END LOOP;
  RETURN ticketd.unless_too_old(request, jsonb_build_object('batches', batches, 'edges',
    CASE WHEN last_only THEN '{}' ELSE ticketd.edges_of(name, request->'after', CASE WHEN room <= 0 THEN one END) END));
END $$;

CREATE OR REPLACE FUNCTION ticketd.read_fullest(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET lock_timeout = '2s'
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
  RETURN jsonb_build_object('fullest', ARRAY(
    SELECT answer FROM jsonb_array_elements(request->'periods') asked, LATERAL (
      SELECT jsonb_build_array(sequence, scope, period, number::text) AS answer FROM ticketd.fullest
      WHERE sequence = asked->>'sequence' AND period = asked->>'period' LIMIT 1) stored));
END $$;
