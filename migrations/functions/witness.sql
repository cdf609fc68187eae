-- A node as the witness of another's reservation.

CREATE OR REPLACE FUNCTION ticketd.knows_better(me ticketd.node, request jsonb) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
  SELECT me.membership <> request->'membership' AND me.membership->'version' >= request->'membership'->'version'
$$;

CREATE OR REPLACE FUNCTION ticketd.may_witness(me ticketd.node, request jsonb) RETURNS boolean LANGUAGE sql STABLE AS $$
  SELECT ticketd.member(me) IS NOT NULL AND me.phase <> 'joining' AND me.node_id <> request->>'reserverId'
$$;

CREATE OR REPLACE FUNCTION ticketd.witness(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET lock_timeout = '2s' AS $$
DECLARE
  me ticketd.node := ticketd.enter(request, false);
  seq_name text := request->'definition'->>'name';
  slot integer := request->>'slot';
  mark bigint := request->>'mark';
  ceiling bigint := 0;
  previous bigint;
  answer jsonb;
BEGIN
  IF me.node_id IS NULL THEN RETURN ticketd.refuse('unfit'); END IF;
  IF ticketd.knows_better(me, request) THEN RETURN ticketd.refuse('membership'); END IF;
  IF NOT ticketd.may_witness(me, request) THEN RETURN ticketd.refuse('unfit'); END IF;
  -- A node that is behind may have been forced out, and must stay under the ceiling that it knew.
  IF me.membership = request->'membership' THEN ceiling := request->>'ceiling'; END IF;
  -- At stage 0, so that it cannot move a ceiling that has been lowered.
  IF NOT ticketd.store_sequence(me, ROW(seq_name, request->'definition', true, ceiling, ceiling,
    request->>'floor')::ticketd.sequences, 0)
  THEN RETURN ticketd.refuse('definition'); END IF;
  previous := ticketd.mark_of(seq_name, slot);
  answer := jsonb_build_object('previous', previous::text,
    'floor', (SELECT floor::text FROM ticketd.sequences WHERE name = seq_name));
  IF previous >= mark THEN RETURN answer; END IF;
  PERFORM ticketd.raise_mark(seq_name, slot, mark);
  RETURN answer || jsonb_build_object('receipt', ticketd.receipt(me.node_id, seq_name, slot, mark));
END $$;

-- What `witness` would answer, with no write and no lock. A fenced node answers too: its marks may be
-- too low, but each was really granted. Only its word on the membership does not count.
CREATE OR REPLACE FUNCTION ticketd.read_witness(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET lock_timeout = '2s' AS $$
DECLARE
  me ticketd.node;
  seq ticketd.sequences;
BEGIN
  SELECT * INTO me FROM ticketd.node WHERE ticketd.same_lineage(membership, request->'membership');
  IF NOT FOUND THEN RETURN ticketd.refuse('unfit'); END IF;
  IF ticketd.knows_better(me, request) AND NOT ticketd.is_fenced(me) THEN RETURN ticketd.refuse('membership'); END IF;
  IF NOT ticketd.may_witness(me, request) THEN RETURN ticketd.refuse('unfit'); END IF;
  SELECT * INTO seq FROM ticketd.sequences WHERE name = request->'definition'->>'name' AND serving;
  IF FOUND AND NOT ticketd.same_identity(seq.definition, request->'definition') THEN
    RETURN ticketd.refuse(CASE WHEN ticketd.is_fenced(me) THEN 'unfit' ELSE 'definition' END);
  END IF;
  RETURN jsonb_build_object('floor', coalesce(seq.floor, 0)::text,
    'previous', ticketd.mark_of(request->'definition'->>'name', (request->>'slot')::integer)::text);
END $$;
