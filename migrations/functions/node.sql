-- Who a node is, and whether it may be written to.

-- Changes with a dump and restore, pg_upgrade, or a promotion. The timeline is read from the WAL file
-- name, since pg_control_checkpoint() keeps the old one after a promotion. Null on a standby, and
-- where the service refuses the WAL functions, which each does with an error of its own.
CREATE OR REPLACE FUNCTION ticketd.identity() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  timeline text;
BEGIN
  IF pg_is_in_recovery() THEN RETURN NULL; END IF;
  BEGIN
    timeline := left(pg_walfile_name(pg_current_wal_lsn()), 8);
  EXCEPTION WHEN OTHERS THEN RETURN NULL;
  END;
  RETURN ticketd.identity_on(timeline);
END $$;

-- A null timeline is left out.
CREATE OR REPLACE FUNCTION ticketd.identity_on(timeline text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN concat_ws('/', (pg_control_system()).system_identifier, timeline,
    (SELECT oid FROM pg_database WHERE datname = current_database()),
    'ticketd.node'::regclass::oid, 'ticketd.sequences'::regclass::oid, 'ticketd.marks'::regclass::oid);
END $$;

-- A promotion does not change a trusted node's identity.
CREATE OR REPLACE FUNCTION ticketd.identity_as(trusted boolean) RETURNS text LANGUAGE sql AS $$
  SELECT CASE WHEN trusted THEN ticketd.identity_on(NULL) ELSE ticketd.identity() END
$$;

CREATE OR REPLACE FUNCTION ticketd.has_forgotten(me ticketd.node) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  RETURN EXISTS (SELECT FROM ticketd.rewinds WHERE node_id = me.node_id);
END $$;

CREATE OR REPLACE FUNCTION ticketd.is_fenced(me ticketd.node) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  RETURN pg_is_in_recovery() OR me.identity IS DISTINCT FROM ticketd.identity_as(me.trusted)
    OR ticketd.has_forgotten(me);
END $$;

-- Whether the node holds less than a mark that it acknowledged to this caller. Marks never go down,
-- so it has then been rewound, or is a twin. A node that cannot record that is shown the receipt again.
CREATE OR REPLACE FUNCTION ticketd.lacks(receipt jsonb) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  IF receipt IS NULL THEN RETURN false; END IF;
  IF ticketd.mark_of(receipt->>'sequence', (receipt->>'slot')::integer) >= (receipt->>'mark')::bigint THEN
    RETURN false;
  END IF;
  IF NOT ticketd.is_fenced_by(receipt) THEN RETURN true; END IF;
  BEGIN
    PERFORM ticketd.commit_durably();
    INSERT INTO ticketd.rewinds VALUES (receipt->>'nodeId', receipt) ON CONFLICT DO NOTHING;
  EXCEPTION WHEN OTHERS THEN NULL;
  END;
  RETURN true;
END $$;

CREATE OR REPLACE FUNCTION ticketd.receipt(node_id text, name text, slot integer, mark bigint)
RETURNS jsonb LANGUAGE sql STABLE AS $$
  SELECT jsonb_build_object('nodeId', node_id, 'sequence', name, 'slot', slot, 'mark', mark::text)
$$;

-- The embedded node shares its server's wall clock. It sets ticketd.clock_lag_ms so that a step
-- back of that clock does not make the node refuse the server's windows.
CREATE OR REPLACE FUNCTION ticketd.clock_ms() RETURNS bigint LANGUAGE sql AS $$
  SELECT floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint
    + coalesce(nullif(current_setting('ticketd.clock_lag_ms', true), '')::bigint, 0)
$$;

CREATE OR REPLACE FUNCTION ticketd.clock_tolerance_ms() RETURNS bigint LANGUAGE sql IMMUTABLE AS 'SELECT 5000';

-- Makes this transaction's commit wait for the disk, and on a trusted node for the standby that a
-- failover promotes. A function's SET clause would revert before the commit, and setting it
-- unconditionally would weaken remote_apply.
CREATE OR REPLACE FUNCTION ticketd.commit_durably() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  -- Only a warning tells the caller that the wait for the standby was cancelled.
  IF current_setting('client_min_messages') = 'error' THEN SET LOCAL client_min_messages = warning; END IF;
  CASE current_setting('synchronous_commit')
    WHEN 'off' THEN NULL;
    WHEN 'local' THEN IF NOT EXISTS (SELECT FROM ticketd.node WHERE trusted) THEN RETURN; END IF;
    ELSE RETURN;
  END CASE;
  PERFORM set_config('synchronous_commit', 'on', true);
END $$;

-- A node that is not the instance which was asked for says which it is.
CREATE OR REPLACE FUNCTION ticketd.refuse(reason text) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
  IF reason = 'restarted' THEN RETURN jsonb_build_object('refused', reason, 'instance', ticketd.instance()); END IF;
  RETURN jsonb_build_object('refused', reason);
END $$;

CREATE OR REPLACE FUNCTION ticketd.same_lineage(a jsonb, b jsonb) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
  SELECT a->'clusterId' = b->'clusterId' AND a->'lineage' IS NOT DISTINCT FROM b->'lineage'
$$;

-- Locks the node until the commit, and returns its row. So a change of membership or phase waits for
-- the reservations in flight, and whatever is read after that change includes them. Null on a standby.
-- It locks the table: shared locks on the row would each be a write, and could overtake a change for ever.
CREATE OR REPLACE FUNCTION ticketd.lock_row(exclusive boolean) RETURNS ticketd.node LANGUAGE plpgsql AS $$
DECLARE
  me ticketd.node;
BEGIN
  IF pg_is_in_recovery() THEN RETURN NULL; END IF;
  PERFORM ticketd.commit_durably();
  IF exclusive THEN
    LOCK TABLE ticketd.node IN EXCLUSIVE MODE;
    -- A write, so that a change which is found made already still waits for the standby.
    PERFORM FROM ticketd.node FOR UPDATE;
  END IF;
  LOCK TABLE ticketd.node IN ROW SHARE MODE;
  SELECT * INTO me FROM ticketd.node;
  RETURN me;
END $$;

-- Whether the caller is of the node's cluster and lineage, and of a release that may use its schema.
CREATE OR REPLACE FUNCTION ticketd.knows_caller(request jsonb, me ticketd.node) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  callers integer := request->>'schemaVersion';
BEGIN
  PERFORM FROM ticketd.schema_versions WHERE breaking AND version > callers;
  RETURN NOT FOUND AND ticketd.same_lineage(me.membership, request->'membership') IS TRUE;
END $$;

-- Whether it knows the caller, has lost no mark, and will lose none.
CREATE OR REPLACE FUNCTION ticketd.is_fit(request jsonb, me ticketd.node) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  RETURN NOT ticketd.lacks(request->'receipts'->me.node_id) AND ticketd.knows_caller(request, me)
    AND NOT ticketd.is_fenced(me) AND (me.trusted OR current_setting('fsync') = 'on');
END $$;

-- Starts a write that a fenced node takes too. Returns the locked row, or null for a stranger.
CREATE OR REPLACE FUNCTION ticketd.lock_node(request jsonb, exclusive boolean) RETURNS ticketd.node LANGUAGE plpgsql AS $$
DECLARE
  me ticketd.node := ticketd.lock_row(exclusive);
BEGIN
  RETURN CASE WHEN ticketd.knows_caller(request, me) THEN me END;
END $$;

-- Starts any other write but a reservation. Returns the locked row, or null if the node is unfit.
CREATE OR REPLACE FUNCTION ticketd.enter(request jsonb, exclusive boolean) RETURNS ticketd.node LANGUAGE plpgsql AS $$
DECLARE
  me ticketd.node := ticketd.lock_row(exclusive);
BEGIN
  RETURN CASE WHEN ticketd.is_fit(request, me) THEN me END;
END $$;

-- The node's own entry in its membership, or null.
CREATE OR REPLACE FUNCTION ticketd.member(me ticketd.node) RETURNS jsonb LANGUAGE sql STABLE AS $$
  SELECT jsonb_path_query_first(me.membership, '$.members[*] ? (@.nodeId == $id)', jsonb_build_object('id', me.node_id))
$$;

CREATE OR REPLACE FUNCTION ticketd.describe() RETURNS jsonb LANGUAGE sql AS $$
  SELECT jsonb_build_object(
    'clockMs', ticketd.clock_ms(),
    'schemaVersion', (SELECT max(version) FROM ticketd.schema_versions),
    'lastBreakingVersion', (SELECT max(version) FROM ticketd.schema_versions WHERE breaking),
    'floorSum', ((SELECT coalesce(sum(floor), 0) FROM ticketd.sequences WHERE floor > 0)
      + (SELECT coalesce(sum(opened_version + ticketd.revision_of(settings)), 0) FROM ticketd.changes))::text,
    'enrollment', (
      SELECT jsonb_build_object('nodeId', node_id, 'phase', phase, 'membership', membership,
        'fenced', ticketd.is_fenced(me), 'forgot', ticketd.has_forgotten(me), 'trusted', trusted,
        'timelineHidden', NOT pg_is_in_recovery() AND ticketd.identity_as(trusted) IS NULL,
        'incomplete', joined_empty AND phase = 'joining')
      FROM ticketd.node me))
$$;

-- Receipts that are meant for another instance are not looked at: the server has yet to judge this one.
CREATE OR REPLACE FUNCTION ticketd.heartbeat(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET lock_timeout = '2s' AS $$
DECLARE
  current text;
  receipt jsonb := request->'receipts'->(SELECT node_id FROM ticketd.node);
  fails boolean := false;
  state jsonb;
  news jsonb;
BEGIN
  PERFORM ticketd.begin_run();
  current := ticketd.instance();
  IF coalesce(request->>'instance', current) = current THEN fails := ticketd.lacks(receipt); END IF;
  state := ticketd.describe() || jsonb_build_object('instance', current, 'life', ticketd.describe_life(current),
    'unsettled', ticketd.has_unsettled())
    || jsonb_strip_nulls(jsonb_build_object('noRoom', (SELECT no_room FROM ticketd.life)));
  IF state->'enrollment' = 'null' THEN RETURN state; END IF;
  news := jsonb_build_object('confirmed', state->'life' ? 'sinceMs', 'lacksReceipt', fails);
  IF fails AND ticketd.is_fenced_by(receipt) THEN
    news := news || '{"fenced": true, "forgot": true}';
  END IF;
  RETURN jsonb_set(state, '{enrollment}', (state->'enrollment') || news);
END $$;

