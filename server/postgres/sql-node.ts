import pg from "pg";
import {
  type Expectation,
  type Node,
  type NodeState,
  OtherInstance,
  type Refusal,
} from "../core/protocol/node.js";
import type { SequenceRecord } from "../core/protocol/records.js";
import { sqlAcceptor } from "./sql-acceptor.js";
import { callFunction } from "./sql-call.js";
import { isMissingObject } from "./sqlstate.js";
import { type Query, select } from "./statements.js";
import {
  blockFromWire,
  recordFromWire,
  refusalFromWire,
  roundFromWire,
  windowFromWire,
  type Wire,
  witnessedFromWire,
} from "./wire.js";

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

/** Tries this schema, then schema 1, then none. */
async function describe(query: Query, expectation: Expectation): Promise<NodeState> {
  type Described = Omit<NodeState, "changeCount"> & { floorSum: string };
  const or = (next: string) => (error: unknown) => {
    if (isMissingObject(error)) return select<Described>(query, next);
    throw error;
  };
  const beside = (call: string) => `${ENVIRONMENT} || ${call}`;
  const { floorSum, ...state } = await callFunction<Described>(
    query,
    "heartbeat",
    expectation,
    beside,
  )
    .catch(or(beside("ticketd.describe()")))
    .catch(or(ENVIRONMENT));
  return { ...state, changeCount: floorSum };
}

const RESERVING = new Set(["reserve_block", "take_window", "extend_window"]);
/** These pass gate.sql if the request names an instance, and so need no other check of it. */
const GATED = new Set([
  ...RESERVING,
  ...["grant_round", "promise", "accept", "settle"],
  ...["read_scopes", "read_heads", "read_entries", "read_page_scopes"],
]);

/** A node in Postgres or PGlite. */
export function sqlNode(query: Query, expectation: () => Expectation = () => ({})): Node {
  const call = async <T>(name: string, request: object): Promise<T> => {
    const { instance, receipts } = expectation();
    const named = (request as Expectation).instance ?? (RESERVING.has(name) ? instance : undefined);
    const isChecked = instance === undefined || (named === instance && GATED.has(name));
    const answer = await callFunction<T & Partial<Refusal> & { instance?: string }>(
      query,
      name,
      { ...request, instance: named, receipts },
      (call) =>
        isChecked
          ? call
          : `CASE ticketd.instance() WHEN ${pg.escapeLiteral(instance)} THEN ${call} ` +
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
    async tryWrite(request) {
      const { noRoom, ...answer } = await call<{ noRoom?: string }>("try_write", request);
      if (noRoom !== undefined) throw new Error(noRoom);
      return answer;
    },
    pulse: (request) => call("pulse", request),
    confirm: (request) => call("confirm", request),
    merge: (request) => call("merge", request),
    adopt: (request) => call("adopt", request),
  };
}
