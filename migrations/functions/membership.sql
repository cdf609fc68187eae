-- The changes that commands make to a node itself.

CREATE OR REPLACE FUNCTION ticketd.adopt(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET lock_timeout = '2s' AS $$
DECLARE
  me ticketd.node := ticketd.enter(request, true);
BEGIN
  IF me.node_id IS NULL THEN RETURN ticketd.refuse('unfit'); END IF;
  IF me.membership->'version' < request->'membership'->'version' THEN
    UPDATE ticketd.node SET membership = request->'membership';
  ELSIF me.membership <> request->'membership' THEN
    RETURN ticketd.refuse('membership');
  END IF;
  RETURN '{}';
END $$;

-- The only way into another lineage, which only a person's command takes: for a joiner that the
-- membership lists, and for a node of an earlier lineage of this cluster, which it does not.
CREATE OR REPLACE FUNCTION ticketd.change_lineage(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET lock_timeout = '2s' AS $$
DECLARE
  next jsonb := request->'membership';
  me ticketd.node := ticketd.enter(request || jsonb_build_object('membership', (SELECT membership FROM ticketd.node)), true);
  same_cluster boolean := me.membership->'clusterId' = next->'clusterId';
BEGIN
  IF me.node_id IS NULL THEN RETURN ticketd.refuse('unfit'); END IF;
  IF me.membership = next THEN RETURN '{}'; END IF;
  IF me.membership->'version' >= next->'version' THEN RETURN ticketd.refuse('membership'); END IF;
  me.membership := next;
  IF NOT (CASE WHEN ticketd.member(me) IS NULL THEN same_cluster ELSE me.phase = 'joining' END) THEN
    RETURN ticketd.refuse('unfit');
  END IF;
  UPDATE ticketd.node SET membership = next;
  RETURN '{}';
END $$;

-- A joiner has just copied every member, so activating it confirms it.
CREATE OR REPLACE FUNCTION ticketd.set_phase(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET lock_timeout = '2s' AS $$
DECLARE
  me ticketd.node := ticketd.enter(request, true);
BEGIN
  IF me.node_id IS NULL THEN RETURN ticketd.refuse('unfit'); END IF;
  IF me.membership <> request->'membership' THEN RETURN ticketd.refuse('membership'); END IF;
  UPDATE ticketd.node SET phase = request->>'phase';
  IF me.phase = 'joining' THEN PERFORM ticketd.record_confirmation(0, true); END IF;
  RETURN '{}';
END $$;

-- A fenced node accepts this too. As a joining node it neither reserves nor witnesses.
CREATE OR REPLACE FUNCTION ticketd.enroll(request jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  trust boolean := coalesce((request->>'trusted')::boolean, false);
BEGIN
  PERFORM ticketd.lock_row(true);
  INSERT INTO ticketd.node AS held (node_id, phase, identity, membership, trusted, joined_empty)
  VALUES (request->>'nodeId', 'joining', ticketd.identity_as(trust), request->'membership', trust, true)
  ON CONFLICT ON CONSTRAINT node_pk DO UPDATE SET node_id = excluded.node_id, phase = excluded.phase,
    identity = excluded.identity, membership = excluded.membership, trusted = excluded.trusted,
    joined_empty = held.joined_empty AND held.phase = 'joining';
  DELETE FROM ticketd.life;
  DELETE FROM ticketd.sightings;
  RETURN '{}';
END $$;

-- The only way down for a mark. A joiner has granted nothing, and is about to copy its peers' marks.
CREATE OR REPLACE FUNCTION ticketd.drop_marks(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET lock_timeout = '2s' AS $$
DECLARE
  me ticketd.node := ticketd.enter(request, false);
BEGIN
  IF me.phase IS DISTINCT FROM 'joining' THEN RETURN ticketd.refuse('unfit'); END IF;
  DELETE FROM ticketd.marks WHERE sequence IN (SELECT jsonb_array_elements_text(request->'names'));
  RETURN '{}';
END $$;

-- Records the identity anew, so a node that is fenced must be refused: this would hide it.
CREATE OR REPLACE FUNCTION ticketd.set_trust(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET lock_timeout = '2s' AS $$
DECLARE
  me ticketd.node := ticketd.lock_node(request, true);
  trust boolean := request->>'trusted';
BEGIN
  IF me.node_id IS NULL OR ticketd.has_forgotten(me) THEN RETURN ticketd.refuse('unfit'); END IF;
  -- Where the timeline cannot be read, the recorded one is all there is to go by.
  IF me.identity <> coalesce(ticketd.identity_as(me.trusted), ticketd.identity_on(split_part(me.identity, '/', 2)))
  THEN RETURN ticketd.refuse('unfit'); END IF;
  UPDATE ticketd.node SET trusted = trust, identity = ticketd.identity_as(trust);
  RETURN '{}';
END $$;

-- As merge, for a fenced node that is about to be resumed.
CREATE OR REPLACE FUNCTION ticketd.catch_up(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET lock_timeout = '2s' AS $$
DECLARE
  me ticketd.node := ticketd.lock_node(request, false);
BEGIN
  IF me.node_id IS NULL OR ticketd.has_forgotten(me) THEN RETURN ticketd.refuse('unfit'); END IF;
  RETURN ticketd.store_records(me, request);
END $$;

CREATE OR REPLACE FUNCTION ticketd.resume(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET lock_timeout = '2s' AS $$
DECLARE
  me ticketd.node := ticketd.lock_node(request, true);
BEGIN
  IF me.node_id IS DISTINCT FROM request->>'nodeId' OR ticketd.has_forgotten(me) THEN
    RETURN ticketd.refuse('unfit');
  END IF;
  UPDATE ticketd.node SET identity = ticketd.identity_as(trusted), membership = request->'membership';
  RETURN '{}';
END $$;
