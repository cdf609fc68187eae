import type pg from "pg";
import {
  type BlockGrant,
  type Node,
  type NodeState,
  type Refusal,
  SCHEMA_VERSION,
} from "../core/protocol/node.js";
import type { SequenceRecord } from "../core/protocol/records.js";
import { isMissingObject } from "./sqlstate.js";
import { recordFromWire, toWire, type Wire } from "./wire.js";

export type Query = (text: string, values?: string[]) => Promise<pg.QueryResult<{ json: string }>>;

/** What can be known of a database that has no ticketd schema. */
const ENVIRONMENT = `jsonb_build_object(
  'instance', concat_ws('/', (SELECT system_identifier FROM pg_control_system()),
    extract(epoch FROM pg_postmaster_start_time()), current_database()),
  'clockMs', floor(extract(epoch FROM clock_timestamp()) * 1000),
  'standby', pg_is_in_recovery(),
  'fsync', current_setting('fsync')::boolean,
  'fullPageWrites', current_setting('full_page_writes')::boolean,
  'schemaVersion', 0, 'lastBreakingVersion', 0, 'floorSum', '0', 'enrollment', null)`;

async function select<T>(query: Query, expression: string, values?: string[]): Promise<T> {
  const { rows } = await query(`SELECT (${expression})::text AS json`, values);
  return JSON.parse(rows[0]?.json ?? "") as T;
}

/** Calls one of the functions in migrations/. `name` is never a user's text. */
export function callFunction<T>(query: Query, name: string, request: object): Promise<T> {
  const json = toWire({ ...request, schemaVersion: SCHEMA_VERSION });
  return select(query, `ticketd.${name}($1::jsonb)`, [json]);
}

/** A node in Postgres or PGlite. */
export function sqlNode(query: Query): Node {
  return {
    describe: () =>
      select<NodeState>(query, `${ENVIRONMENT} || ticketd.describe()`).catch((error: unknown) => {
        if (!isMissingObject(error)) throw error;
        return select<NodeState>(query, ENVIRONMENT);
      }),
    readSequences: async (request) =>
      (await callFunction<Wire<SequenceRecord>[]>(query, "read_sequences", request)).map(
        recordFromWire,
      ),
    async reserveBlock(request) {
      const grant = await callFunction<Wire<BlockGrant> | Refusal>(query, "reserve_block", request);
      return "refused" in grant
        ? grant
        : { ...grant, first: BigInt(grant.first), ceiling: BigInt(grant.ceiling) };
    },
    takeWindow: (request) => callFunction(query, "take_window", request),
    extendWindow: (request) => callFunction(query, "extend_window", request),
    async witness(request) {
      const seen = await callFunction<{ previous: string } | Refusal>(query, "witness", request);
      return "refused" in seen ? seen : { previous: BigInt(seen.previous) };
    },
    merge: (request) => callFunction(query, "merge", request),
    adopt: (request) => callFunction(query, "adopt", request),
  };
}
