import pg from "pg";
import {
  type Expectation,
  type Node,
  type NodeState,
  OtherInstance,
  type Refusal,
  SCHEMA_VERSION,
} from "../core/protocol/node.js";
import type { SequenceRecord } from "../core/protocol/records.js";
import { sqlAcceptor } from "./sql-acceptor.js";
import { isMissingObject } from "./sqlstate.js";
import {
  blockFromWire,
  recordFromWire,
  refusalFromWire,
  roundFromWire,
  toWire,
  windowFromWire,
  type Wire,
  witnessedFromWire,
} from "./wire.js";

/** Runs statements in the simple protocol, which gives a list of results for more than one. */
export type Query = (text: string) => Promise<unknown>;

/** What can be known of a database that has no ticketd schema. */
const ENVIRONMENT = `jsonb_build_object(
  'instance', concat_ws('/', (pg_control_system()).system_identifier,
    extract(epoch FROM pg_postmaster_start_time()), current_database()),
  'clockMs', floor(extract(epoch FROM clock_timestamp()) * 1000),
  'postgresVersion', current_setting('server_version_num')::integer / 10000,
  'standby', pg_is_in_recovery(),
  'readOnly', current_setting('transaction_read_only')::boolean,
  'fsync', current_setting('fsync')::boolean,
  'fullPageWrites', current_setting('full_page_writes')::boolean,
  'schemaVersion', 0, 'lastBreakingVersion', 0, 'floorSum', '0', 'enrollment', null)`;

/**
 * The functions rely on seeing what was committed while they waited for a lock, whatever the
 * database's default isolation. Both statements are one transaction, in one round trip.
 */
export async function select<T>(query: Query, expression: string): Promise<T> {
  const results = (await query(
    `SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SELECT to_jsonb(${expression})::text AS json`,
  )) as pg.QueryResult<{ json: string | null }>[];
  return JSON.parse(results[1]?.rows[0]?.json ?? "null") as T;
}

/**
 * A call of one of the functions in migrations/functions/. `name` is never a user's text. The request
 * goes as base64, so that nothing in it needs quoting, however many users' keys it holds.
 */
function callOf(name: string, request: object): string {
  const encoded = Buffer.from(toWire({ schemaVersion: SCHEMA_VERSION, ...request })).toString(
    "base64",
  );
  return `ticketd.${name}(convert_from(decode('${encoded}', 'base64'), 'UTF8')::jsonb)`;
}

export function callFunction<T>(query: Query, name: string, request: object): Promise<T> {
  return select(query, callOf(name, request));
}

/** Tries this schema, then schema 1, then none. */
async function describe(query: Query, expectation: Expectation): Promise<NodeState> {
  const { floorSum, ...state } = await describeAnySchema(query, expectation);
  return { ...state, changeCount: floorSum };
}

async function describeAnySchema(
  query: Query,
  expectation: Expectation,
): Promise<Omit<NodeState, "changeCount"> & { floorSum: string }> {
  for (const call of [callOf("heartbeat", expectation), "ticketd.describe()"]) {
    try {
      return await select(query, `${ENVIRONMENT} || ${call}`);
    } catch (error) {
      if (!isMissingObject(error)) throw error;
    }
  }
  return select(query, ENVIRONMENT);
}

const RESERVING = new Set(["reserve_block", "take_window", "extend_window"]);
/** These pass gate.sql if the request names an instance, and so need no other check of it. */
const GATED = new Set([
  ...RESERVING,
  ...["grant_round", "promise", "accept", "settle", "read_scopes", "read_heads", "read_entries"],
]);

/** A node in Postgres or PGlite. */
export function sqlNode(query: Query, expectation: () => Expectation = () => ({})): Node {
  const call = async <T>(name: string, request: object): Promise<T> => {
    const { instance, receipts } = expectation();
    const named = (request as Expectation).instance ?? (RESERVING.has(name) ? instance : undefined);
    const statement = callOf(name, { ...request, instance: named, receipts });
    const isChecked = instance === undefined || (named === instance && GATED.has(name));
    const answer = await select<T & Partial<Refusal> & { instance?: string }>(
      query,
      isChecked
        ? statement
        : `CASE ticketd.instance() WHEN ${pg.escapeLiteral(instance)} THEN ${statement} ` +
            "ELSE ticketd.refuse('restarted') END",
    );
    if (answer.refused !== "restarted") return answer;
    const { instance: met = "" } = answer;
    if (instance !== undefined && met !== instance) throw new OtherInstance(met);
    return { refused: "restarted" } as T;
  };
  const granting =
    <Grant extends object>(name: string, fromWire: (wire: Wire<Grant>) => Grant) =>
    async (request: object) => {
      const answer = await call<object>(name, request);
      return "refused" in answer
        ? (refusalFromWire(answer as Refusal) as Refusal)
        : fromWire(answer as Wire<Grant>);
    };
  return {
    ...sqlAcceptor(call),
    describe: () => describe(query, expectation()),
    showReceipt: (receipt) =>
      describe(query, { ...expectation(), receipts: { [receipt.nodeId]: receipt } }),
    readSequences: async (request) =>
      (await call<Wire<SequenceRecord>[]>("read_sequences", request)).map(recordFromWire),
    readForLevelling: granting<{ records: SequenceRecord[] }>(
      "read_for_levelling",
      ({ records }) => ({ records: records.map(recordFromWire) }),
    ),
    reserveBlock: granting("reserve_block", blockFromWire),
    takeWindow: granting("take_window", windowFromWire),
    extendWindow: granting("extend_window", windowFromWire),
    grantRound: granting("grant_round", roundFromWire),
    witness: granting("witness", witnessedFromWire),
    readWitness: granting("read_witness", witnessedFromWire),
    tryWrite: (request) => call("try_write", request),
    pulse: (request) => call("pulse", request),
    confirm: (request) => call("confirm", request),
    merge: (request) => call("merge", request),
    adopt: (request) => call("adopt", request),
  };
}
