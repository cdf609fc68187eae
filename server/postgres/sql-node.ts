import pg from "pg";
import type { LedgerState } from "../core/protocol/acceptor.js";
import {
  type Expectation,
  type Node,
  type NodeState,
  OtherInstance,
  type Refusal,
} from "../core/protocol/node.js";
import { callFunction } from "./sql-call.js";
import { isMissingObject } from "./sqlstate.js";
import { type Query, select } from "./statements.js";
import { fromWire } from "./wire.js";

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

/**
 * Rounds name their instance, and the gate checks that, so they need no check before it. Any other
 * statement gets one here, which also holds on a node that was put back to an earlier schema.
 */
const VOTES = new Set([
  ...["grant_round", "promise", "accept", "settle"],
  ...["read_scopes", "read_heads", "read_entries", "read_page_scopes"],
]);

const onlyOn = (instance: string) => (call: string) =>
  `CASE ticketd.instance() WHEN ${pg.escapeLiteral(instance)} THEN ${call} ` +
  "ELSE jsonb_build_object('refused', 'restarted', 'instance', ticketd.instance()) END";

/** A node in Postgres or PGlite. */
export function sqlNode(query: Query, expectation: () => Expectation = () => ({})): Node {
  const call = async <T>(name: string, request: object): Promise<T> => {
    const { instance, receipts } = expectation();
    const isVote = VOTES.has(name) && (request as Expectation).instance === instance;
    const answer = await callFunction<T & Partial<Refusal> & { instance?: string }>(
      query,
      name,
      { ...request, receipts },
      instance === undefined || isVote ? undefined : onlyOn(instance),
    );
    if (answer.refused !== "restarted") return answer;
    const met = answer.instance;
    if (met && instance !== undefined && met !== instance) throw new OtherInstance(met);
    return { refused: "restarted" } as T;
  };
  const calling =
    (name: string) =>
    async <T>(request: object) =>
      fromWire(await call(name, request)) as T;
  return {
    describe: () => describe(query, expectation()),
    showReceipt: (receipt) =>
      describe(query, { ...expectation(), receipts: { [receipt.nodeId]: receipt } }),
    readSequences: calling("read_sequences"),
    readForLevelling: calling("read_for_levelling"),
    reserveBlock: calling("reserve_block"),
    takeWindow: calling("take_window"),
    extendWindow: calling("extend_window"),
    grantRound: calling("grant_round"),
    witness: calling("witness"),
    readWitness: calling("read_witness"),
    pulse: calling("pulse"),
    confirm: calling("confirm"),
    merge: calling("merge"),
    adopt: calling("adopt"),
    promise: calling("promise"),
    accept: calling("accept"),
    settle: calling("settle"),
    readScopes: calling("read_scopes"),
    readUnsettled: calling("read_unsettled"),
    readFullest: calling("read_fullest"),
    readHeads: calling("read_heads"),
    readPageScopes: calling("read_page_scopes"),
    readEntries: calling("read_entries"),
    readBatches: calling("read_batches"),
    readJournal: calling("read_journal"),
    copyLedger: calling("copy_ledger"),
    dropLedger: calling("drop_ledger"),
    describeLedger: (request) =>
      call<{ state: LedgerState | null }>("describe_ledger", request).catch((error: unknown) => {
        // A backup of an earlier schema.
        if (isMissingObject(error)) return { state: null };
        throw error;
      }),
    async tryWrite(request) {
      const { noRoom, ...answer } = await call<{ noRoom?: string }>("try_write", request);
      if (noRoom !== undefined) throw new Error(noRoom);
      return answer;
    },
  };
}
