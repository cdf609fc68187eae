-- Text that is not ASCII, on a node of any encoding. server/postgres/sql-call.ts is the other end.

-- A JSON string for this UTF-8. Where the node can hold the text, it is the text itself, as every
-- release has stored it. Otherwise it is U+0001 and the hex.
CREATE OR REPLACE FUNCTION ticketd.storable(hex text) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
  plain text;
BEGIN
  BEGIN
    plain := convert_from(decode(hex, 'hex'), 'UTF8');
    -- Some encodings take two characters for one.
    IF convert_to(plain, 'UTF8') = decode(hex, 'hex') THEN RETURN to_jsonb(plain); END IF;
  EXCEPTION WHEN untranslatable_character OR character_not_in_repertoire THEN NULL;
  END;
  RETURN to_jsonb(chr(1) || hex);
END $$;

-- A request in which every second line is a string, in hex.
CREATE OR REPLACE FUNCTION ticketd.unpack(request text) RETURNS jsonb LANGUAGE sql AS $$
  SELECT string_agg(CASE WHEN at % 2 = 1 THEN line ELSE ticketd.storable(line) END, '' ORDER BY at)::jsonb
  FROM unnest(string_to_array(request, chr(10))) WITH ORDINALITY lines(line, at)
$$;
