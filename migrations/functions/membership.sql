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

CREATE OR REPLACE FUNCTION ticketd.set_phase(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET lock_timeout = '2s' AS $$
DECLARE
  me ticketd.node := ticketd.enter(request, true);
BEGIN
  IF me.node_id IS NULL THEN RETURN ticketd.refuse('unfit'); END IF;
  IF me.membership <> request->'membership' THEN RETURN ticketd.refuse('membership'); END IF;
  UPDATE ticketd.node SET phase = request->>'phase';
  RETURN '{}';
END $$;

-- A fenced node accepts this too. As a joining node it neither reserves nor witnesses.
CREATE OR REPLACE FUNCTION ticketd.enroll(request jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  trust boolean := coalesce((request->>'trusted')::boolean, false);
BEGIN
  PERFORM ticketd.commit_durably();
  INSERT INTO ticketd.node AS held (node_id, phase, identity, membership, trusted, joined_empty)
  VALUES (request->>'nodeId', 'joining', ticketd.identity_as(trust), request->'membership', trust, true)
  ON CONFLICT ON CONSTRAINT node_pk DO UPDATE SET node_id = excluded.node_id, phase = excluded.phase,
    identity = excluded.identity, membership = excluded.membership, trusted = excluded.trusted,
    joined_empty = held.joined_empty AND held.phase = 'joining';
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
