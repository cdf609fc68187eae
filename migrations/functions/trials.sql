-- Writes that only find out whether the node can write.

-- Needs all that a reservation does (locks, the disk and any synchronous standby), and leaves nothing.
-- No real slot is negative.
CREATE OR REPLACE FUNCTION ticketd.try_mark() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  any_name text := (SELECT min(name) FROM ticketd.sequences);
BEGIN
  IF any_name IS NULL THEN RETURN; END IF;
  LOCK TABLE ticketd.sequences IN ROW EXCLUSIVE MODE;
  PERFORM ticketd.raise_mark(any_name, -pg_backend_pid(), 0);
  DELETE FROM ticketd.marks WHERE sequence = any_name AND slot = -pg_backend_pid();
END $$;

-- On a full disk a mark still fits in its old page, while a ledger cannot grow. A new table has no old
-- page, and no lock that a dump could hold. It is rolled back. Records Postgres's error, or null, for
-- every server to see, and returns it.
CREATE OR REPLACE FUNCTION ticketd.try_room() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  failure text;
BEGIN
  BEGIN
    EXECUTE format('CREATE TABLE ticketd.%I AS SELECT 1', 'trial_' || pg_backend_pid());
    RAISE 'undo';
  EXCEPTION
    WHEN disk_full OR io_error THEN failure := SQLERRM;
    -- Among them a role that may not create tables, which says nothing of the disk.
    WHEN OTHERS THEN NULL;
  END;
  IF NOT EXISTS (SELECT FROM ticketd.life) THEN INSERT INTO ticketd.life DEFAULT VALUES ON CONFLICT DO NOTHING; END IF;
  UPDATE ticketd.life SET no_room = failure WHERE (no_room IS NULL) <> (failure IS NULL);
  RETURN failure;
END $$;

CREATE OR REPLACE FUNCTION ticketd.try_write(request jsonb) RETURNS jsonb LANGUAGE plpgsql SET lock_timeout = '2s' AS $$
BEGIN
  IF (ticketd.enter(request, false)).node_id IS NULL THEN RETURN ticketd.refuse('unfit'); END IF;
  PERFORM ticketd.try_mark();
  RETURN jsonb_strip_nulls(jsonb_build_object('noRoom', ticketd.try_room()));
END $$;
