-- One ticketd node: who it is, its sequences, and its marks.
--
-- Servers call one function a statement and keep no session state, so they work behind PgBouncer in
-- transaction mode. Each function takes and returns jsonb, in the shapes that server/core/node.ts
-- documents. 64-bit values travel as strings, because JSON numbers lose digits in JavaScript. A
-- refusal is a result, not an exception: refusals are routine and do not belong in Postgres's log.

-- Up Migration

-- Every migration adds its row. A server runs on later versions unless one of them is breaking.
CREATE TABLE ticketd.schema_versions (
  version integer CONSTRAINT schema_versions_pk PRIMARY KEY,
  breaking boolean NOT NULL
);
INSERT INTO ticketd.schema_versions VALUES (1, true);

CREATE TABLE ticketd.node (
  singleton boolean DEFAULT true CONSTRAINT node_pk PRIMARY KEY CONSTRAINT node_one_row CHECK (singleton),
  node_id text NOT NULL,
  phase text NOT NULL CONSTRAINT node_phase CHECK (phase IN ('joining', 'active', 'leaving')),
  -- ticketd.identity() when the node got its id. While the two differ, the node is fenced.
  identity text NOT NULL,
  membership jsonb NOT NULL
);

CREATE TABLE ticketd.sequences (
  name text COLLATE "C" CONSTRAINT sequences_pk PRIMARY KEY,
  definition jsonb NOT NULL,
  -- False until every node is known to hold the definition.
  serving boolean NOT NULL,
  proposed_ceiling bigint NOT NULL,
  granted_ceiling bigint NOT NULL,
  -- Set by `advance`: no later ID is at or below it.
  floor bigint NOT NULL,
  CONSTRAINT sequences_granted_was_proposed CHECK (granted_ceiling <= proposed_ceiling)
);
CREATE INDEX sequences_advanced ON ticketd.sequences (name) INCLUDE (floor) WHERE floor > 0;

-- Rows of a logged table, not native sequences: those can repeat values after a crash, when
-- another session's open transaction wrote the WAL record that covers them.
CREATE TABLE ticketd.marks (
  sequence text COLLATE "C" CONSTRAINT marks_sequence_fk REFERENCES ticketd.sequences,
  slot integer,
  mark bigint NOT NULL,
  CONSTRAINT marks_pk PRIMARY KEY (sequence, slot)
) WITH (fillfactor = 70);

-- Changes with a dump and restore, pg_upgrade, or a promotion; null on a standby. The timeline is
-- read from the WAL file name, since pg_control_checkpoint() keeps the old one after a promotion.
CREATE FUNCTION ticketd.identity() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  IF pg_is_in_recovery() THEN RETURN NULL; END IF;
  RETURN concat_ws('/',
    (SELECT system_identifier FROM pg_control_system()),
    left(pg_walfile_name(pg_current_wal_lsn()), 8),
    (SELECT oid FROM pg_database WHERE datname = current_database()),
    'ticketd.node'::regclass::oid, 'ticketd.sequences'::regclass::oid, 'ticketd.marks'::regclass::oid);
END $$;

-- The embedded node shares its server's wall clock. It sets ticketd.clock_lag_ms so that a step
-- back of that clock does not make the node refuse the server's windows.
CREATE FUNCTION ticketd.clock_ms() RETURNS bigint LANGUAGE sql AS $$
  SELECT floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint
    + coalesce(nullif(current_setting('ticketd.clock_lag_ms', true), '')::bigint, 0)
$$;

CREATE FUNCTION ticketd.clock_tolerance_ms() RETURNS bigint LANGUAGE sql IMMUTABLE AS 'SELECT 5000';

-- Makes this transaction's commit wait for the disk. A function's SET clause would revert before
-- the commit, and setting it unconditionally would weaken remote_apply.
CREATE FUNCTION ticketd.commit_durably() RETURNS void LANGUAGE sql AS $$
  SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'
$$;

CREATE FUNCTION ticketd.refuse(reason text) RETURNS jsonb LANGUAGE sql IMMUTABLE AS $$
  SELECT jsonb_build_object('refused', reason)
$$;

-- Starts every write. Returns the node's row, or nulls if the node is unfit for this caller. The
-- row stays locked until the commit, so a change of membership or phase waits for the reservations
-- in flight, and whatever is read after that change includes them.
CREATE FUNCTION ticketd.enter(request jsonb, exclusive boolean) RETURNS ticketd.node LANGUAGE plpgsql AS $$
DECLARE
  me ticketd.node;
BEGIN
  IF pg_is_in_recovery() OR current_setting('fsync') = 'off' OR EXISTS (
    SELECT FROM ticketd.schema_versions WHERE breaking AND version > (request->>'schemaVersion')::integer
  ) THEN RETURN NULL; END IF;
  PERFORM ticketd.commit_durably();
  IF exclusive THEN
    SELECT * INTO me FROM ticketd.node FOR UPDATE;
  ELSE
    SELECT * INTO me FROM ticketd.node FOR SHARE;
  END IF;
  IF me.identity = ticketd.identity() AND me.membership->'clusterId' = request->'membership'->'clusterId' THEN
    RETURN me;
  END IF;
  RETURN NULL;
END $$;

-- The node's own entry in its membership, or null.
CREATE FUNCTION ticketd.member(me ticketd.node) RETURNS jsonb LANGUAGE sql IMMUTABLE AS $$
  SELECT entry FROM jsonb_array_elements(me.membership->'members') entry WHERE entry->>'nodeId' = me.node_id
$$;

-- Starts every reservation, and locks the sequence so that reservations take turns.
CREATE FUNCTION ticketd.enter_reservation(
  request jsonb, OUT refusal text, OUT member jsonb, OUT step integer, OUT seq ticketd.sequences
) LANGUAGE plpgsql AS $$
DECLARE
  me ticketd.node := ticketd.enter(request, false);
BEGIN
  member := ticketd.member(me);
  step := me.membership->>'step';
  IF me.membership <> request->'membership' THEN
    refusal := 'membership';
  ELSIF member IS NULL OR me.phase <> 'active' THEN
    refusal := 'unfit';
  ELSE
    SELECT * INTO seq FROM ticketd.sequences s
    WHERE s.name = request->'definition'->>'name' AND s.serving AND s.definition = request->'definition'
    FOR NO KEY UPDATE;
    IF NOT FOUND THEN refusal := 'definition'; END IF;
  END IF;
END $$;

-- The only writer of marks: a mark never goes down.
CREATE FUNCTION ticketd.raise_mark(name text, in_slot integer, to_mark bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO ticketd.marks AS m VALUES (name, in_slot, to_mark)
  ON CONFLICT ON CONSTRAINT marks_pk DO UPDATE SET mark = excluded.mark WHERE m.mark < excluded.mark;
END $$;

CREATE FUNCTION ticketd.mark_of(name text, in_slot integer) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
  RETURN coalesce((SELECT mark FROM ticketd.marks WHERE sequence = name AND slot = in_slot), 0);
END $$;

-- The only writer of sequences, whose rows it leaves locked. Ceilings and floors only rise. Returns
-- false if the node holds another definition. One that never served yields to one that does, and a
-- joining node's leftovers from a backup yield to anything.
CREATE FUNCTION ticketd.store_sequence(me ticketd.node, incoming ticketd.sequences) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  held ticketd.sequences;
BEGIN
  INSERT INTO ticketd.sequences VALUES (incoming.*) ON CONFLICT DO NOTHING;
  SELECT * INTO STRICT held FROM ticketd.sequences WHERE name = incoming.name FOR NO KEY UPDATE;
  IF held.definition = incoming.definition THEN
    incoming.serving := incoming.serving OR held.serving;
    incoming.proposed_ceiling := greatest(incoming.proposed_ceiling, held.proposed_ceiling);
    incoming.granted_ceiling := greatest(incoming.granted_ceiling, held.granted_ceiling);
    incoming.floor := greatest(incoming.floor, held.floor);
  ELSIF me.phase <> 'joining' AND (held.serving OR NOT incoming.serving) THEN
    RETURN false;
  END IF;
  IF incoming <> held THEN
    UPDATE ticketd.sequences SET definition = incoming.definition, serving = incoming.serving, floor = incoming.floor,
      proposed_ceiling = incoming.proposed_ceiling, granted_ceiling = incoming.granted_ceiling
    WHERE name = incoming.name;
  END IF;
  RETURN true;
END $$;

CREATE FUNCTION ticketd.describe() RETURNS jsonb LANGUAGE sql AS $$
  SELECT jsonb_build_object(
    'clockMs', ticketd.clock_ms(),
    'schemaVersion', (SELECT max(version) FROM ticketd.schema_versions),
    'lastBreakingVersion', (SELECT max(version) FROM ticketd.schema_versions WHERE breaking),
    'floorSum', (SELECT coalesce(sum(floor), 0)::text FROM ticketd.sequences WHERE floor > 0),
    'enrollment', (
      SELECT jsonb_build_object('nodeId', node_id, 'phase', phase, 'membership', membership,
        'fenced', identity IS DISTINCT FROM ticketd.identity())
      FROM ticketd.node))
$$;

CREATE FUNCTION ticketd.to_record(s ticketd.sequences) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN jsonb_build_object('definition', s.definition, 'serving', s.serving, 'floor', s.floor::text,
    'proposed', s.proposed_ceiling::text, 'granted', s.granted_ceiling::text,
    'marks', (
      SELECT coalesce(jsonb_agg(jsonb_build_object('slot', slot, 'mark', mark::text) ORDER BY slot), '[]')
      FROM ticketd.marks WHERE sequence = s.name));
END $$;

CREATE FUNCTION ticketd.read_sequences(request jsonb) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
DECLARE
  names text[];
BEGIN
  IF request ? 'names' THEN
    names := ARRAY(SELECT jsonb_array_elements_text(request->'names'));
  ELSE
    names := ARRAY(
      SELECT name FROM ticketd.sequences
      WHERE name > request->>'after' AND (floor > 0 OR request->'advancedOnly' IS DISTINCT FROM 'true')
      ORDER BY name LIMIT (request->>'limit')::integer);
  END IF;
  RETURN (
    SELECT coalesce(jsonb_agg(ticketd.to_record(s) ORDER BY name), '[]')
    FROM ticketd.sequences s WHERE name = ANY (names));
END $$;

-- Computes in numeric, since sums near the maximum overflow bigint.
CREATE FUNCTION ticketd.reserve_block(request jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  r record;
  own_offset integer;
  maximum numeric := request->'definition'->>'max';
  highest numeric;
  first_id numeric;
  headroom numeric;
  id_count numeric;
BEGIN
  SELECT * INTO r FROM ticketd.enter_reservation(request);
  IF r.refusal IS NOT NULL THEN RETURN ticketd.refuse(r.refusal); END IF;
  own_offset := r.member->>'offset';
  highest := greatest((r.seq).floor, (request->>'above')::bigint, (request->'definition'->>'start')::bigint - 1,
    (SELECT max(mark) FROM ticketd.marks WHERE sequence = (r.seq).name));
  first_id := highest + r.step - mod(highest + r.step - own_offset, r.step);
  IF first_id > maximum THEN RETURN ticketd.refuse('exhausted'); END IF;
  IF first_id > (r.seq).granted_ceiling THEN RETURN ticketd.refuse('ceiling'); END IF;

  headroom := greatest(8 * r.step, least(1::bigint << 40, div(maximum - highest, 64)));
  id_count := least((request->>'count')::numeric, div(headroom, 8 * r.step),
    div((r.seq).granted_ceiling - first_id, r.step) + 1);
  PERFORM ticketd.raise_mark((r.seq).name, own_offset, (first_id + (id_count - 1) * r.step)::bigint);
  RETURN jsonb_build_object('first', first_id::text, 'count', id_count, 'ceiling', (r.seq).granted_ceiling::text);
END $$;

-- The latest time that a lost predecessor of this node may have put into a window.
CREATE FUNCTION ticketd.closed_until_ms(member jsonb, definition jsonb) RETURNS bigint LANGUAGE sql IMMUTABLE AS $$
  SELECT (member->>'closedAtMs')::bigint + (definition->>'maxWindowMs')::bigint + 2 * ticketd.clock_tolerance_ms()
$$;

CREATE FUNCTION ticketd.ends_too_late(request jsonb) RETURNS boolean LANGUAGE sql AS $$
  SELECT (request->>'endMs')::bigint
    > ticketd.clock_ms() + (request->'definition'->>'maxWindowMs')::bigint + ticketd.clock_tolerance_ms()
$$;

CREATE FUNCTION ticketd.grant_window(name text, worker integer, end_ms bigint) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  now_ms bigint := ticketd.clock_ms();
BEGIN
  PERFORM ticketd.raise_mark(name, worker, end_ms);
  RETURN jsonb_build_object('worker', worker, 'busy',
    ARRAY(SELECT slot FROM ticketd.marks WHERE sequence = name AND mark >= now_ms ORDER BY slot));
END $$;

CREATE FUNCTION ticketd.take_window(request jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  r record;
  start_ms bigint := request->>'startMs';
  span jsonb;
  worker integer;
BEGIN
  SELECT * INTO r FROM ticketd.enter_reservation(request);
  IF r.refusal IS NOT NULL THEN RETURN ticketd.refuse(r.refusal); END IF;
  IF abs(start_ms - ticketd.clock_ms()) > ticketd.clock_tolerance_ms() OR ticketd.ends_too_late(request) THEN
    RETURN ticketd.refuse('clock');
  END IF;
  IF start_ms <= ticketd.closed_until_ms(r.member, request->'definition') THEN RETURN ticketd.refuse('closed'); END IF;

  FOR span IN SELECT jsonb_array_elements(request->'workers') LOOP
    worker := span->>0;
    worker := worker + mod(mod((r.member->>'offset')::integer - worker, r.step) + r.step, r.step);
    WHILE worker <= (span->>1)::integer LOOP
      IF ticketd.mark_of((r.seq).name, worker) < start_ms THEN
        RETURN ticketd.grant_window((r.seq).name, worker, (request->>'endMs')::bigint);
      END IF;
      worker := worker + r.step;
    END LOOP;
  END LOOP;
  RETURN ticketd.refuse('no-free-worker');
END $$;

CREATE FUNCTION ticketd.extend_window(request jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  r record;
  worker integer := request->>'worker';
  held_end_ms bigint := request->>'heldEndMs';
BEGIN
  SELECT * INTO r FROM ticketd.enter_reservation(request);
  IF r.refusal IS NOT NULL THEN RETURN ticketd.refuse(r.refusal); END IF;
  IF ticketd.ends_too_late(request) THEN RETURN ticketd.refuse('clock'); END IF;
  IF mod(worker - (r.member->>'offset')::integer, r.step) <> 0 OR ticketd.mark_of((r.seq).name, worker) <> held_end_ms THEN
    RETURN ticketd.refuse('not-held');
  END IF;
  -- A lost predecessor may have given the number to someone else, unless the held window was still
  -- running by any clock that it would have believed.
  IF held_end_ms <= least(ticketd.closed_until_ms(r.member, request->'definition'),
    greatest(ticketd.clock_ms(), (r.member->>'closedAtMs')::bigint) + 2 * ticketd.clock_tolerance_ms())
  THEN RETURN ticketd.refuse('not-held'); END IF;
  RETURN ticketd.grant_window((r.seq).name, worker, (request->>'endMs')::bigint);
END $$;

CREATE FUNCTION ticketd.witness(request jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  me ticketd.node := ticketd.enter(request, false);
  in_step boolean := me.membership = request->'membership';
  name text := request->'definition'->>'name';
  slot integer := request->>'slot';
  -- A node that is behind may have been forced out, and must stay under the ceiling that it knew.
  ceiling bigint := CASE WHEN in_step THEN (request->>'ceiling')::bigint ELSE 0 END;
  previous bigint;
BEGIN
  IF NOT in_step AND me.membership->'version' >= request->'membership'->'version' THEN
    RETURN ticketd.refuse('membership');
  END IF;
  IF ticketd.member(me) IS NULL OR me.phase = 'joining' OR me.node_id = request->>'reserverId' THEN
    RETURN ticketd.refuse('unfit');
  END IF;
  IF NOT ticketd.store_sequence(me, ROW(name, request->'definition', true, ceiling, ceiling, 0)::ticketd.sequences) THEN
    RETURN ticketd.refuse('definition');
  END IF;
  previous := ticketd.mark_of(name, slot);
  PERFORM ticketd.raise_mark(name, slot, (request->>'mark')::bigint);
  RETURN jsonb_build_object('previous', previous::text);
END $$;

CREATE FUNCTION ticketd.merge(request jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  me ticketd.node := ticketd.enter(request, false);
  item jsonb;
  name text;
  conflicts text[] := '{}';
BEGIN
  IF me.membership <> request->'membership' THEN RETURN ticketd.refuse('membership'); END IF;
  IF ticketd.member(me) IS NULL THEN RETURN ticketd.refuse('unfit'); END IF;
  IF request ? 'maxSequences' THEN
    IF (SELECT count(*) FROM ticketd.sequences) >= (request->>'maxSequences')::integer THEN
      RETURN ticketd.refuse('full');
    END IF;
  END IF;
  -- In name order, so that two merges cannot deadlock.
  FOR item, name IN
    SELECT value, (value->'definition'->>'name') COLLATE "C" FROM jsonb_array_elements(request->'sequences') ORDER BY 2
  LOOP
    IF ticketd.store_sequence(me, ROW(name, item->'definition', item->>'serving', item->>'proposed',
      item->>'granted', item->>'floor')::ticketd.sequences)
    THEN
      PERFORM ticketd.raise_mark(name, m.slot, m.mark) FROM jsonb_to_recordset(item->'marks') m(slot integer, mark bigint);
    ELSE
      conflicts := conflicts || name;
    END IF;
  END LOOP;
  RETURN jsonb_build_object('conflicts', conflicts);
END $$;

CREATE FUNCTION ticketd.adopt(request jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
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

CREATE FUNCTION ticketd.set_phase(request jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  me ticketd.node := ticketd.enter(request, true);
BEGIN
  IF me.node_id IS NULL THEN RETURN ticketd.refuse('unfit'); END IF;
  IF me.membership <> request->'membership' THEN RETURN ticketd.refuse('membership'); END IF;
  UPDATE ticketd.node SET phase = request->>'phase';
  RETURN '{}';
END $$;

-- The one write that a fenced node accepts. As a joining node it neither reserves nor witnesses.
CREATE FUNCTION ticketd.enroll(request jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
  PERFORM ticketd.commit_durably();
  INSERT INTO ticketd.node VALUES (true, request->>'nodeId', 'joining', ticketd.identity(), request->'membership')
  ON CONFLICT ON CONSTRAINT node_pk DO UPDATE SET node_id = excluded.node_id, phase = excluded.phase,
    identity = excluded.identity, membership = excluded.membership;
  RETURN '{}';
END $$;
