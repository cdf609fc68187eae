-- The one gate that every reservation and every vote passes. Witnessing, heartbeats, copies and the
-- reads of a recovery must also work on a node that it would refuse, and have weaker checks.

-- Why the node may not grant or vote for this caller, or null if it may. `me` is its row, if it has one.
-- The instance comes first: one that the caller has not judged is shown no receipt and tells nothing.
-- A request for a block or a window names none, since its statement has checked that already.
CREATE OR REPLACE FUNCTION ticketd.gate(request jsonb, me ticketd.node) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  IF request ? 'instance' AND request->>'instance' <> ticketd.instance() THEN RETURN 'restarted'; END IF;
  IF NOT ticketd.is_fit(request, me) THEN RETURN 'unfit'; END IF;
  IF me.membership <> request->'membership' THEN RETURN 'membership'; END IF;
  IF me.phase <> 'active' OR ticketd.member(me) IS NULL THEN RETURN 'unfit'; END IF;
  RETURN NULL;
END $$;

-- The gate for a write. It locks the sequence, so that reservations take turns, and judges once it has
-- its locks. The definition in `seq` has its current settings.
CREATE OR REPLACE FUNCTION ticketd.enter_reservation(
  request jsonb, OUT refusal text, OUT member jsonb, OUT step integer, OUT seq ticketd.sequences
) LANGUAGE plpgsql AS $$
DECLARE
  me ticketd.node := ticketd.lock_row(false);
  changed jsonb;
BEGIN
  IF me.node_id IS NOT NULL THEN
    SELECT * INTO seq FROM ticketd.sequences WHERE name = request->'definition'->>'name' FOR NO KEY UPDATE;
  END IF;
  refusal := ticketd.gate(request, me);
  IF refusal IS NOT NULL THEN RETURN; END IF;
  IF (seq.serving AND ticketd.same_identity(seq.definition, request->'definition')) IS NOT TRUE THEN
    refusal := 'definition';
    RETURN;
  END IF;
  SELECT settings INTO changed FROM ticketd.changes WHERE sequence = seq.name;
  IF FOUND THEN
    IF ticketd.revision_of(changed) > ticketd.revision_of(request) THEN refusal := 'settings'; RETURN; END IF;
    seq.definition := seq.definition || coalesce(changed, '{}');
  END IF;
  member := ticketd.member(me);
  step := me.membership->>'step';
END $$;
