// All the SQL of `ticketd feed`. Each statement is a transaction by itself, so a pooler may part them.
import pg from "pg";
import { messageOf } from "../../../../client/common/errors.js";
import { PgConnection } from "../../../postgres/connection.js";
import { clientConfigOf } from "../../../postgres/url.js";
import { commentWith, lastOf, type Range } from "./range.js";

/** Kept by the client, since `statement_timeout` never fires on a frozen Postgres. */
const STATEMENT_MS = 30_000;
/** Inserts queue behind a statement that waits for their sequence, so this is the most that they wait. */
const LOCK_MS = 300;
const [LOCK_NOT_AVAILABLE, SERIALIZATION_FAILURE] = ["55P03", "40001"];

export type Database = pg.ClientBase;

/** A column that takes its default from the sequence. Names are quoted for SQL. */
interface User {
  readonly table: string;
  readonly column: string;
  readonly type: string;
  /** The highest whole number that it holds, unless it is text or has no bound. */
  readonly max: string | null;
  /** False for a partition, whose parent is read, and for what this role may not read. */
  readonly readable: boolean;
}

/** A column's Postgres sequence. */
export interface Source {
  readonly oid: number;
  /** Quoted for SQL. */
  readonly name: string;
  readonly type: string;
  readonly typeMax: bigint;
  readonly users: readonly User[];
  readonly increment: bigint;
  readonly min: bigint;
  readonly max: bigint;
  readonly start: bigint;
  readonly cache: bigint;
  readonly cycles: boolean;
  /** No value above it has been given, or cached by a session. */
  readonly used: bigint;
  readonly next: bigint;
  readonly comment: string;
  readonly instance: string;
  /** It differs if any of the above but `used` and `next` does. */
  readonly version: string;
}

/** A copy, a restore and a promoted standby each change a part. So does a mere restart, which costs a range. */
const INSTANCE = `concat_ws('/', (pg_control_system()).system_identifier,
  (extract(epoch FROM pg_postmaster_start_time()) * 1000000)::bigint,
  (SELECT oid FROM pg_database WHERE datname = current_database()), s.seqrelid)`;
const COMMENT = "coalesce(obj_description(s.seqrelid, 'pg_class'), '')";
const VERSION = `concat_ws(' ', ${INSTANCE}, s, ${COMMENT})`;
const USED = "(last_value::numeric - (NOT is_called)::int)";

/** A partition's identity is its root's. A default that computes on `nextval` would not give ticketd's IDs. */
const FIND = `
  SELECT pg_is_in_recovery() AS standby, t.oid::regclass::text AS "table", quote_ident(a.attname) AS "column",
    s.oid, s.oid::regclass::text AS name, pg_has_role(s.relowner, 'USAGE') AS owns, s.relowner::regrole::text AS owner,
    format('%s.%I', t.relnamespace::regnamespace, concat(t.relname, '_', a.attname, '_fed')) AS "newName"
  FROM (SELECT) one
  LEFT JOIN pg_class t ON t.oid = to_regclass($1) AND t.relkind IN ('r', 'p')
  LEFT JOIN pg_attribute a
    ON a.attrelid = t.oid AND a.attname = (parse_ident($2))[1]::name AND a.attnum > 0 AND NOT a.attisdropped
  LEFT JOIN pg_class s ON s.relkind = 'S' AND s.oid IN (
    SELECT d.refobjid FROM pg_attrdef f JOIN pg_depend d ON d.classid = 'pg_attrdef'::regclass AND d.objid = f.oid
    WHERE (f.adrelid, f.adnum) = (t.oid, a.attnum) AND d.refclassid = 'pg_class'::regclass
      AND pg_get_expr(f.adbin, f.adrelid) ~ '^[(]*nextval[(]''([^'']|'''')+''::regclass[)]([)]::[[:alnum:] ]+)*$'
    UNION ALL
    SELECT d.objid FROM pg_depend d JOIN pg_attribute r ON (r.attrelid, r.attnum) = (d.refobjid, d.refobjsubid)
    WHERE d.classid = 'pg_class'::regclass AND d.refclassid = 'pg_class'::regclass AND d.deptype = 'i'
      AND r.attrelid IN (t.oid, pg_partition_root(t.oid)) AND r.attname = a.attname
      AND (a.attidentity <> '' OR NOT a.atthasdef))`;

const maxOf = (type: string, modifier: string) => `CASE ${type}::regtype
  WHEN 'smallint'::regtype THEN 32767 WHEN 'integer'::regtype THEN 2147483647
  WHEN 'bigint'::regtype THEN 9223372036854775807 WHEN 'real'::regtype THEN 16777216
  WHEN 'double precision'::regtype THEN 9007199254740992
  WHEN 'numeric'::regtype THEN trunc(10::numeric ^ (information_schema._pg_numeric_precision(${type}, ${modifier})
    - information_schema._pg_numeric_scale(${type}, ${modifier}))) - 1 END::text`;

const READ = `
  WITH RECURSIVE users(relid, attnum, type, modifier) AS (
    SELECT attrelid, attnum, atttypid, atttypmod FROM pg_attribute WHERE (attrelid, attnum) IN (
      SELECT f.adrelid, f.adnum FROM pg_depend d JOIN pg_attrdef f ON f.oid = d.objid
      WHERE d.classid = 'pg_attrdef'::regclass AND d.refclassid = 'pg_class'::regclass AND d.refobjid = $1
      UNION ALL
      SELECT refobjid, refobjsubid FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = $1 AND deptype = 'i')
    UNION ALL
    SELECT relid, attnum, typbasetype, typtypmod FROM users JOIN pg_type t ON t.oid = type AND typtype = 'd')
  SELECT seqtypid::regtype::text AS type, ${maxOf("seqtypid", "-1")}::bigint AS "typeMax", seqincrement AS increment,
    seqmin AS min, seqmax AS max, seqstart AS start, seqcache AS cache, seqcycle AS cycles,
    ${COMMENT} AS comment, ${INSTANCE} AS instance, ${VERSION} AS version,
    ARRAY(
      SELECT json_build_object('table', relid::regclass::text, 'column', quote_ident(attname),
        'type', format_type(type, modifier), 'max', ${maxOf("type", "modifier")},
        'readable', typcategory = 'N' AND has_column_privilege(relid, users.attnum, 'SELECT')
          AND NOT EXISTS (SELECT FROM users parent, pg_inherits WHERE inhrelid = users.relid AND inhparent = parent.relid))
      FROM users JOIN pg_attribute a ON (attrelid, a.attnum) = (relid, users.attnum)
      JOIN pg_type t ON t.oid = type AND typtype <> 'd' ORDER BY relid) AS users
  FROM pg_sequence s WHERE seqrelid = $1`;

export async function withDatabase<T>(url: string, work: (db: Database) => Promise<T>): Promise<T> {
  const connection = new PgConnection({ ...clientConfigOf(url), query_timeout: STATEMENT_MS });
  try {
    connection.client.setTypeParser(pg.types.builtins.INT8, BigInt);
    await connection.connect();
    return await work(connection.client);
  } finally {
    connection.close();
  }
}

async function rowOf<Row>(db: Database, text: string, ...values: unknown[]): Promise<Row> {
  return (await db.query(text, values)).rows[0] as Row;
}

interface Found extends Record<"name" | "owner" | "newName", string> {
  standby: boolean;
  owns: boolean;
  table: string | null;
  column: string | null;
  oid: number | null;
}

/** Throws, with the cure, unless the column has a sequence that this role can alter. */
export async function readSource(
  db: Database,
  target: { table: string; column: string },
): Promise<Source> {
  const found = await rowOf<Found>(db, FIND, target.table, target.column);
  const { standby, table, column, oid, name, owns, owner, newName } = found;
  const folding = "As in SQL, a name is taken in lower case unless it is in double quotes";
  if (standby) throw new Error("the database is a standby. Feed its primary");
  if (table === null) throw new Error(`there is no table ${target.table}. ${folding}`);
  if (column === null) throw new Error(`table ${table} has no column ${target.column}. ${folding}`);
  if (oid === null) {
    throw new Error(
      "its default is not the next value of a sequence. This adds one, which gives nothing until it is fed:\n" +
        `  CREATE SEQUENCE ${newName} MINVALUE -1 MAXVALUE 0 OWNED BY ${table}.${column};\n` +
        `  SELECT setval(${pg.escapeLiteral(newName)}, 0);\n` +
        `  ALTER TABLE ${table} ALTER ${column} SET DEFAULT nextval(${pg.escapeLiteral(newName)});`,
    );
  }
  if (!owns) throw new Error(`only its owner can alter the sequence ${name}. Connect as ${owner}`);
  // The position first: beside another feed, an old one with the new range costs a lease, and the
  // reverse would look like a sequence that ran into ticketd's IDs by itself.
  const at = await rowOf<{ last_value: bigint; is_called: boolean; used: string }>(
    db,
    `SELECT last_value, is_called, ${USED} AS used FROM ${name}`,
  );
  const row = await rowOf<Omit<Source, "oid" | "name" | "used" | "next">>(db, READ, oid);
  const next = at.last_value + (at.is_called ? row.increment : 0n);
  return { ...row, oid, name, used: BigInt(at.used), next };
}

/** The highest ID in any table that the sequence numbers, or 0. */
export async function highestId(db: Database, { users }: Source): Promise<bigint> {
  const highs = users
    .filter(({ readable }) => readable)
    .map(({ table, column }) => `(SELECT max(${column})::numeric FROM ${table})`);
  const text = `SELECT ceil(greatest(${["0", ...highs].join(", ")})) AS id`;
  const { id } = await rowOf<{ id: string }>(db, text).catch((cause: unknown) => {
    const why = `its highest ID could not be read (${messageOf(cause)})`;
    throw new Error(`${why}. A large table needs an index on the column`, { cause });
  });
  return BigInt(id);
}

/** "busy" and "changed" leave the sequence as it was. After an error, that is not known. */
export type Attempt = "done" | "busy" | "changed";

/** Takes the sequence's lock, and lets go of it. */
export function tryLock(db: Database, source: Source): Promise<Attempt> {
  return underLock(db, source, "ROLLBACK");
}

/** Sets the range, if the sequence is still as it was read and has given nothing above `usedUpTo`. */
export function tryFeed(
  db: Database,
  source: Source,
  range: Range,
  usedUpTo: bigint,
): Promise<Attempt> {
  const { oid, name, version, comment } = source;
  const { first, step } = range;
  const last = lastOf(range);
  const recheck = `BEGIN
    IF (SELECT ${VERSION} FROM pg_sequence s WHERE seqrelid = ${oid} AND seqrelid = ${pg.escapeLiteral(name)}::regclass)
      IS DISTINCT FROM ${pg.escapeLiteral(version)} OR (SELECT ${USED} FROM ${name}) > ${usedUpTo}
    THEN RAISE serialization_failure USING MESSAGE = 'the sequence has changed, so ticketd feed reads it again'; END IF;
  END`;
  // With START at the end, a copy of the schema or RESTART IDENTITY runs out, and does not go back.
  return underLock(
    db,
    source,
    `DO ${pg.escapeLiteral(recheck)};
     ALTER SEQUENCE ${name} INCREMENT ${step} MINVALUE ${first} MAXVALUE ${last} START ${last} RESTART ${first} NO CYCLE;
     COMMENT ON SEQUENCE ${name} IS ${pg.escapeLiteral(commentWith(comment, range))};
     COMMIT`,
  );
}

/**
 * It is one round trip, so a feed that is slow, frozen or killed never holds the lock. LOCK TABLE
 * refuses a sequence, so an ALTER that changes nothing takes it. That waits for every open transaction
 * that has called `nextval`, and READ COMMITTED then sees what they and other feeds did.
 */
async function underLock(db: Database, { name, cache }: Source, rest: string): Promise<Attempt> {
  try {
    await db.query(
      `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = ${LOCK_MS};
       ALTER SEQUENCE ${name} CACHE ${cache}; ${rest}`,
    );
    return "done";
  } catch (error) {
    if (!(error instanceof pg.DatabaseError)) throw error;
    await db.query("ROLLBACK").catch(() => undefined);
    if (error.code === LOCK_NOT_AVAILABLE) return "busy";
    if (error.code === SERIALIZATION_FAILURE) return "changed";
    throw error;
  }
}
