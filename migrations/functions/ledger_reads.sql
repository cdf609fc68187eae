-- Reading a gapless sequence, with no lock. A node that cannot write still answers.

-- Null if it may answer. A read that names an instance is a vote, and is held to the rules of a round.
CREATE OR REPLACE FUNCTION ticketd.refusal_to_read(request jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  me ticketd.node;
BEGIN
  IF NOT request ? 'instance' THEN RETURN NULL; END IF;
  SELECT * INTO me FROM ticketd.node WHERE membership->'clusterId' = request->'membership'->'clusterId';
  IF NOT FOUND OR ticketd.fails_receipt(request) OR ticketd.is_fenced(me) THEN RETURN ticketd.refuse('unfit'); END IF;
  IF me.membership <> request->'membership' THEN RETURN ticketd.refuse('membership'); END IF;
  IF ticketd.member(me) IS NULL OR me.phase <> 'active' THEN RETURN ticketd.refuse('unfit'); END IF;
  IF request->>'instance' <> ticketd.instance() THEN RETURN ticketd.refuse('restarted'); END IF;
  RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION ticketd.read_scopes(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET lock_timeout = '2s'
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  refusal jsonb := ticketd.refusal_to_read(request);
BEGIN
  IF refusal IS NOT NULL THEN RETURN refusal; END IF;
  RETURN ticketd.report_scopes(request->'definition'->>'name', request->'questions');
END $$;

CREATE OR REPLACE FUNCTION ticketd.read_heads(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET lock_timeout = '2s'
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  refusal jsonb := ticketd.refusal_to_read(request);
  name text := request->'definition'->>'name';
BEGIN
  IF refusal IS NOT NULL THEN RETURN refusal; END IF;
  IF request ? 'scopes' THEN
    RETURN jsonb_build_object('heads', ARRAY(
      SELECT head FROM jsonb_array_elements_text(request->'scopes') asked, LATERAL (
        SELECT jsonb_build_array(scope, accepted, held) AS head FROM ticketd.scopes WHERE sequence = name AND scope = asked LIMIT 1
      ) stored));
  END IF;
  RETURN jsonb_build_object('heads', ARRAY(
    SELECT jsonb_build_array(scope, accepted, held) FROM ticketd.scopes
    WHERE sequence = name AND scope >= request->>'from' ORDER BY scope LIMIT (request->>'limit')::integer));
END $$;

CREATE OR REPLACE FUNCTION ticketd.read_entries(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET lock_timeout = '2s'
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  refusal jsonb := ticketd.refusal_to_read(request);
  name text := request->'definition'->>'name';
  after jsonb := request->'after';
  room integer := request->>'limit';
  asked text;
  after_period text;
  after_number bigint;
  batches jsonb[] := '{}';
BEGIN
  IF refusal IS NOT NULL THEN RETURN refusal; END IF;
  FOR asked IN SELECT jsonb_array_elements_text(request->'scopes') LOOP
    after_period := CASE WHEN asked = after->>'scope' THEN after->>'period' ELSE coalesce(request->>'period', '') END;
    after_number := CASE WHEN asked = after->>'scope' THEN (after->>'number')::bigint ELSE 0 END;
    batches := batches || ARRAY(
      SELECT jsonb_build_object('scope', scope, 'index', batch, 'entries', jsonb_build_array(ticketd.entry_to_wire(e)))
      FROM ticketd.entries e
      WHERE sequence = name AND scope = asked AND (period, number) > (after_period, after_number)
        AND period <= coalesce(request->>'period', '9999')
      ORDER BY period, number LIMIT room - cardinality(batches));
    EXIT WHEN cardinality(batches) = room;
  END LOOP;
  RETURN jsonb_build_object('batches', batches);
END $$;
