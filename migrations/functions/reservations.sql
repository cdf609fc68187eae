-- Raising a mark for a server: a block, a window, or a round of an ordered sequence.

CREATE OR REPLACE FUNCTION ticketd.refuse_exhausted(highest numeric) RETURNS jsonb LANGUAGE sql STABLE AS $$
  SELECT jsonb_build_object('refused', 'exhausted', 'highest', highest::text)
$$;

-- Computes in numeric, since sums near the maximum overflow bigint.
CREATE OR REPLACE FUNCTION ticketd.reserve_block(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET lock_timeout = '2s' AS $$
DECLARE
  r record;
  own_offset integer;
  maximum numeric;
  highest numeric;
  first_id numeric;
  span numeric;
  id_count numeric;
  last_id bigint;
BEGIN
  SELECT * INTO r FROM ticketd.enter_reservation(request);
  IF r.refusal IS NOT NULL THEN RETURN ticketd.refuse(r.refusal); END IF;
  own_offset := r.member->>'offset';
  maximum := (r.seq).definition->>'max';
  highest := greatest((r.seq).floor, (request->>'above')::bigint, ((r.seq).definition->>'start')::bigint - 1,
    (SELECT max(mark) FROM ticketd.marks WHERE sequence = (r.seq).name));
  first_id := highest + r.step - mod(highest + r.step - own_offset, r.step);
  IF first_id > maximum OR coalesce((request->>'needed')::numeric, 0) > div(maximum - highest + r.step - 1, r.step) THEN
    RETURN ticketd.refuse_exhausted(highest);
  END IF;
  IF first_id > (r.seq).granted_ceiling THEN RETURN ticketd.refuse('ceiling'); END IF;

  -- As holdingLimit in server/core/strategies/auto-increment/headroom.ts. `least` passes over a null.
  span := greatest(8 * r.step,
    least(1::bigint << 40, div(maximum - highest, 64), ((r.seq).definition->>'headroom')::numeric));
  id_count := least((request->>'count')::numeric, div(span, 8 * r.step),
    div(least((r.seq).granted_ceiling, maximum) - first_id, r.step) + 1);
  last_id := first_id + (id_count - 1) * r.step;
  PERFORM ticketd.raise_mark((r.seq).name, own_offset, last_id);
  RETURN jsonb_build_object('first', first_id::text, 'count', id_count, 'ceiling', (r.seq).granted_ceiling::text,
    'receipt', ticketd.receipt(r.member->>'nodeId', (r.seq).name, own_offset, last_id));
END $$;

-- The latest time that a lost predecessor of this node may have put into a window.
CREATE OR REPLACE FUNCTION ticketd.closed_until_ms(member jsonb, definition jsonb) RETURNS bigint LANGUAGE sql IMMUTABLE AS $$
  SELECT (member->>'closedAtMs')::bigint + (definition->>'maxWindowMs')::bigint + 2 * ticketd.clock_tolerance_ms()
$$;

CREATE OR REPLACE FUNCTION ticketd.ends_too_late(request jsonb) RETURNS boolean LANGUAGE sql AS $$
  SELECT (request->>'endMs')::bigint
    > ticketd.clock_ms() + (request->'definition'->>'maxWindowMs')::bigint + ticketd.clock_tolerance_ms()
$$;

CREATE OR REPLACE FUNCTION ticketd.grant_window(name text, worker integer, end_ms bigint) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  now_ms bigint := ticketd.clock_ms();
BEGIN
  PERFORM ticketd.raise_mark(name, worker, end_ms);
  RETURN jsonb_build_object('worker', worker,
    'busy', ARRAY(SELECT slot FROM ticketd.marks WHERE sequence = name AND mark >= now_ms ORDER BY slot),
    'receipt', ticketd.receipt((SELECT node_id FROM ticketd.node), name, worker, end_ms));
END $$;

CREATE OR REPLACE FUNCTION ticketd.take_window(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET lock_timeout = '2s' AS $$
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
      -- As halfOf in server/core/strategies/snowflake/workers.ts. With no half given, either will do.
      IF coalesce(mod(worker / r.step, 2) = (request->>'half')::integer, true)
        AND ticketd.mark_of((r.seq).name, worker) < start_ms
      THEN
        RETURN ticketd.grant_window((r.seq).name, worker, (request->>'endMs')::bigint);
      END IF;
      worker := worker + r.step;
    END LOOP;
  END LOOP;
  RETURN ticketd.refuse('no-free-worker');
END $$;

CREATE OR REPLACE FUNCTION ticketd.extend_window(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET lock_timeout = '2s' AS $$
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

-- An ordered sequence has one mark, in slot 0, on every node. A count of 0 is a probe: it needs all that
-- a round does, and raises the mark only to what its server knows to be spent.
CREATE OR REPLACE FUNCTION ticketd.grant_round(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET lock_timeout = '2s'
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  r record;
  held bigint;
  highest numeric;
  last_id numeric;
BEGIN
  SELECT * INTO r FROM ticketd.enter_reservation(request);
  IF r.refusal IS NOT NULL THEN RETURN ticketd.refuse(r.refusal); END IF;
  -- The membership in the request is the node's own, or it would have been refused.
  IF request->'membership' ? 'orderedClosedVersion' THEN
    IF NOT EXISTS (
      SELECT FROM ticketd.changes
      WHERE sequence = (r.seq).name AND opened_version >= (request->'membership'->>'orderedClosedVersion')::bigint
    ) THEN RETURN ticketd.refuse('closed'); END IF;
  END IF;
  IF (request->>'notBeforeMs')::bigint > ticketd.clock_ms() + ticketd.clock_tolerance_ms() THEN
    RETURN ticketd.refuse('clock');
  END IF;
  held := ticketd.mark_of((r.seq).name, 0);
  highest := greatest((r.seq).floor, (request->>'above')::bigint, held);
  last_id := highest + (request->>'count')::integer;
  IF last_id > (request->>'limit')::bigint THEN RETURN ticketd.refuse_exhausted(highest); END IF;
  IF last_id = held THEN UPDATE ticketd.marks SET mark = mark WHERE sequence = (r.seq).name AND slot = 0; END IF;
  IF last_id > 0 THEN PERFORM ticketd.raise_mark((r.seq).name, 0, last_id::bigint); END IF;
  RETURN jsonb_build_object('first', (highest + 1)::text,
    'receipt', ticketd.receipt(r.member->>'nodeId', (r.seq).name, 0, last_id::bigint));
END $$;
