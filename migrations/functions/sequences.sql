-- What a node holds of each sequence. Every value in it only rises, the ceilings within their stage.

-- The only writer of marks: a mark never goes down.
CREATE OR REPLACE FUNCTION ticketd.raise_mark(name text, in_slot integer, to_mark bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO ticketd.marks AS m VALUES (name, in_slot, to_mark)
  ON CONFLICT ON CONSTRAINT marks_pk DO UPDATE SET mark = excluded.mark WHERE m.mark < excluded.mark;
END $$;

CREATE OR REPLACE FUNCTION ticketd.mark_of(name text, in_slot integer) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
  RETURN coalesce((SELECT mark FROM ticketd.marks WHERE sequence = name AND slot = in_slot), 0);
END $$;

-- Whether two definitions differ at most in their settings.
CREATE OR REPLACE FUNCTION ticketd.same_identity(a jsonb, b jsonb) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
  SELECT a - '{max,workers,headroom}'::text[] = b - '{max,workers,headroom}'::text[]
$$;

CREATE OR REPLACE FUNCTION ticketd.revision_of(settings jsonb) RETURNS integer LANGUAGE sql IMMUTABLE AS $$
  SELECT coalesce((settings->>'revision')::integer, 0)
$$;

-- The higher of two ceilings, unless one has been started afresh more often.
CREATE OR REPLACE FUNCTION ticketd.kept_ceiling(a bigint, a_starts integer, b bigint, b_starts integer)
RETURNS bigint LANGUAGE sql IMMUTABLE AS $$
  SELECT CASE WHEN a_starts > b_starts THEN a WHEN a_starts < b_starts THEN b ELSE greatest(a, b) END
$$;

-- The only writer of sequences, whose rows it leaves locked. Returns false if the node holds another
-- definition. One that never served yields to one that does, and a joining node's leftovers from a
-- backup yield to anything. `stage` is that of the incoming ceilings, as in server/core/protocol/records.ts.
CREATE OR REPLACE FUNCTION ticketd.store_sequence(me ticketd.node, incoming ticketd.sequences, stage integer)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  held ticketd.sequences;
  held_stage integer;
BEGIN
  INSERT INTO ticketd.sequences VALUES (incoming.*) ON CONFLICT DO NOTHING;
  SELECT * INTO STRICT held FROM ticketd.sequences WHERE name = incoming.name FOR NO KEY UPDATE;
  held_stage := coalesce((SELECT ceiling_stage FROM ticketd.changes WHERE sequence = incoming.name), 0);
  IF held.definition = incoming.definition
    OR (held.serving AND incoming.serving AND ticketd.same_identity(held.definition, incoming.definition))
  THEN
    IF me.phase <> 'joining' THEN incoming.definition := held.definition; END IF;
    incoming.serving := incoming.serving OR held.serving;
    incoming.proposed_ceiling := ticketd.kept_ceiling(
      incoming.proposed_ceiling, stage / 2, held.proposed_ceiling, held_stage / 2);
    incoming.granted_ceiling := ticketd.kept_ceiling(
      incoming.granted_ceiling, (stage + 1) / 2, held.granted_ceiling, (held_stage + 1) / 2);
    incoming.floor := greatest(incoming.floor, held.floor);
  ELSIF me.phase <> 'joining' AND (held.serving OR NOT incoming.serving) THEN
    RETURN false;
  ELSE
    DELETE FROM ticketd.changes WHERE sequence = incoming.name;
    held_stage := 0;
  END IF;
  IF stage > held_stage THEN
    INSERT INTO ticketd.changes (sequence, ceiling_stage) VALUES (incoming.name, stage)
    ON CONFLICT ON CONSTRAINT changes_pk DO UPDATE SET ceiling_stage = excluded.ceiling_stage;
  END IF;
  IF incoming <> held THEN
    UPDATE ticketd.sequences SET definition = incoming.definition, serving = incoming.serving, floor = incoming.floor,
      proposed_ceiling = incoming.proposed_ceiling, granted_ceiling = incoming.granted_ceiling
    WHERE name = incoming.name;
  END IF;
  RETURN true;
END $$;

-- Later settings rank higher, as in compareSettings in server/core/protocol/records.ts.
CREATE OR REPLACE FUNCTION ticketd.rank_of(settings jsonb) RETURNS bigint[] LANGUAGE sql IMMUTABLE AS $$
  SELECT ARRAY[coalesce((settings->>'madeUnder')::bigint, 0), ticketd.revision_of(settings)]
$$;

-- As keptText in server/core/protocol/text.ts.
CREATE OR REPLACE FUNCTION ticketd.kept_text(preferred jsonb, other jsonb) RETURNS jsonb LANGUAGE sql IMMUTABLE AS $$
  SELECT CASE WHEN preferred IS NULL OR (preferred ? 'pending' AND NOT other ? 'pending') THEN other ELSE preferred END
$$;

-- Keeps the settings of the higher rank, and a template whatever its rank. Returns false if the node
-- holds other settings at the same rank, or keeps another template or key. That is how the first node
-- decides between two updates that race.
CREATE OR REPLACE FUNCTION ticketd.store_changes(me ticketd.node, name text, item jsonb) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  held jsonb := (SELECT settings FROM ticketd.changes WHERE sequence = name);
  incoming jsonb := item->'settings';
  joining boolean := me.phase = 'joining';
  later boolean := ticketd.rank_of(incoming) > ticketd.rank_of(held);
  tied boolean := ticketd.rank_of(incoming) = ticketd.rank_of(held);
  kept jsonb := CASE WHEN later OR tied THEN incoming ELSE held END;
  its_text jsonb := CASE WHEN joining OR (later AND held->'text' ? 'pending')
    THEN ticketd.kept_text(incoming->'text', held->'text') ELSE ticketd.kept_text(held->'text', incoming->'text') END;
BEGIN
  IF NOT item ?| '{settings,openedVersion}' THEN RETURN true; END IF;
  IF NOT joining AND (
    (tied AND held - 'text' IS DISTINCT FROM incoming - 'text') OR its_text - 'pending' <> (incoming->'text') - 'pending'
  ) THEN RETURN false; END IF;
  IF its_text IS NOT NULL THEN kept := kept || jsonb_build_object('text', its_text); END IF;
  INSERT INTO ticketd.changes AS c VALUES (name, kept, coalesce((item->>'openedVersion')::bigint, 0))
  ON CONFLICT ON CONSTRAINT changes_pk DO UPDATE
  SET settings = excluded.settings, opened_version = greatest(c.opened_version, excluded.opened_version);
  RETURN true;
END $$;

CREATE OR REPLACE FUNCTION ticketd.store_records(me ticketd.node, request jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  item jsonb;
  item_name text;
  taken boolean;
  conflicts text[] := '{}';
BEGIN
  -- In name order, so that two merges cannot deadlock.
  FOR item, item_name IN
    SELECT value, (value->'definition'->>'name') COLLATE "C" FROM jsonb_array_elements(request->'sequences') ORDER BY 2
  LOOP
    taken := ticketd.store_sequence(me, ROW(item_name, item->'definition', item->>'serving',
      item->>'proposed', item->>'granted', item->>'floor')::ticketd.sequences,
      coalesce((item->>'ceilingStage')::integer, 0));
    IF taken THEN
      PERFORM ticketd.raise_mark(item_name, m.slot, m.mark) FROM jsonb_to_recordset(item->'marks') m(slot integer, mark bigint);
      taken := ticketd.store_changes(me, item_name, item);
    END IF;
    IF NOT taken THEN conflicts := conflicts || item_name; END IF;
  END LOOP;
  RETURN jsonb_build_object('conflicts', conflicts);
END $$;

CREATE OR REPLACE FUNCTION ticketd.merge(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET lock_timeout = '2s' AS $$
DECLARE
  me ticketd.node := ticketd.enter(request, false);
BEGIN
  IF me.node_id IS NULL THEN RETURN ticketd.refuse('unfit'); END IF;
  IF me.membership <> request->'membership' THEN RETURN ticketd.refuse('membership'); END IF;
  IF ticketd.member(me) IS NULL THEN RETURN ticketd.refuse('unfit'); END IF;
  IF request ? 'maxSequences' THEN
    IF (SELECT count(*) FROM ticketd.sequences) >= (request->>'maxSequences')::integer THEN
      RETURN ticketd.refuse('full');
    END IF;
  END IF;
  RETURN ticketd.store_records(me, request);
END $$;

CREATE OR REPLACE FUNCTION ticketd.to_record(s ticketd.sequences) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN jsonb_build_object('definition', s.definition, 'serving', s.serving, 'floor', s.floor::text,
    'proposed', s.proposed_ceiling::text, 'granted', s.granted_ceiling::text,
    'marks', (
      SELECT coalesce(jsonb_agg(jsonb_build_object('slot', slot, 'mark', mark::text) ORDER BY slot), '[]')
      FROM ticketd.marks WHERE sequence = s.name))
    || coalesce((
      SELECT jsonb_strip_nulls(jsonb_build_object('settings', settings, 'openedVersion', nullif(opened_version, 0),
        'ceilingStage', nullif(ceiling_stage, 0)))
      FROM ticketd.changes WHERE sequence = s.name), '{}');
END $$;

CREATE OR REPLACE FUNCTION ticketd.read_sequences(request jsonb) RETURNS jsonb LANGUAGE plpgsql STABLE SET lock_timeout = '2s' AS $$
DECLARE
  names text[];
BEGIN
  IF request ? 'names' THEN
    names := ARRAY(SELECT jsonb_array_elements_text(request->'names'));
  ELSIF request @> '{"advancedOnly": true}' THEN
    names := ARRAY(
      SELECT name FROM ticketd.sequences WHERE name > request->>'after' AND floor > 0
      UNION SELECT sequence FROM ticketd.changes WHERE sequence > request->>'after'
      ORDER BY 1 LIMIT (request->>'limit')::integer);
  ELSE
    names := ARRAY(
      SELECT name FROM ticketd.sequences WHERE name > request->>'after' ORDER BY name LIMIT (request->>'limit')::integer);
  END IF;
  RETURN (
    SELECT coalesce(jsonb_agg(ticketd.to_record(s) ORDER BY name), '[]')
    FROM ticketd.sequences s WHERE name = ANY (names));
END $$;
