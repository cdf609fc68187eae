import type pg from "pg";
import { type Node, type NodeState, SCHEMA_VERSION } from "../core/protocol/node.js";

export type Query = (text: string, values?: string[]) => Promise<pg.QueryResult<{ json: string }>>;

/** The fields that hold 64-bit values, which travel as strings. */
const BIGINT_FIELDS = new Set(
  "ceiling first floor granted mark max previous proposed start".split(" "),
);

/** What can be known of a database that has no ticketd schema. */
const ENVIRONMENT = `jsonb_build_object(
  'instance', concat_ws('/', (SELECT system_identifier FROM pg_control_system()),
    extract(epoch FROM pg_postmaster_start_time()), current_database()),
  'clockMs', floor(extract(epoch FROM clock_timestamp()) * 1000),
  'standby', pg_is_in_recovery(),
  'fsync', current_setting('fsync')::boolean,
  'fullPageWrites', current_setting('full_page_writes')::boolean,
  'schemaVersion', 0, 'lastBreakingVersion', 0, 'floorSum', '0', 'enrollment', null)`;

/** SQLSTATEs for a schema, function or table that does not exist. */
const NO_SCHEMA = new Set(["3F000", "42883", "42P01"]);

async function select<T>(query: Query, expression: string, values?: string[]): Promise<T> {
  const { rows } = await query(`SELECT (${expression})::text AS json`, values);
  return JSON.parse(rows[0]?.json ?? "", (key, value: unknown) =>
    BIGINT_FIELDS.has(key) ? BigInt(value as string) : value,
  ) as T;
}

/** Calls one of the functions in migrations/. `name` is never a user's text. */
export function callFunction<T>(query: Query, name: string, request: object): Promise<T> {
  const json = JSON.stringify({ ...request, schemaVersion: SCHEMA_VERSION }, (_, value: unknown) =>
    typeof value === "bigint" ? value.toString() : value,
  );
  return select(query, `ticketd.${name}($1::jsonb)`, [json]);
}

/** A node in Postgres or PGlite. */
export function sqlNode(query: Query): Node {
  return {
    describe: () =>
      select<NodeState>(query, `${ENVIRONMENT} || ticketd.describe()`).catch((error: unknown) => {
        if (!NO_SCHEMA.has((error as pg.DatabaseError).code ?? "")) throw error;
        return select<NodeState>(query, ENVIRONMENT);
      }),
    readSequences: (request) => callFunction(query, "read_sequences", request),
    reserveBlock: (request) => callFunction(query, "reserve_block", request),
    takeWindow: (request) => callFunction(query, "take_window", request),
    extendWindow: (request) => callFunction(query, "extend_window", request),
    witness: (request) => callFunction(query, "witness", request),
    merge: (request) => callFunction(query, "merge", request),
    adopt: (request) => callFunction(query, "adopt", request),
  };
}
