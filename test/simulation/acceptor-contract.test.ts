// One suite for the simulated acceptor, Postgres and PGlite, so that they cannot drift apart.
import { PGlite } from "@electric-sql/pglite";
import { createPgConfig } from "@electric-sql/pglite/node-postgres";
import pg from "pg";
import { beforeAll, describe, expect, test } from "vitest";
import { JOURNAL_LENGTH, MAX_PROPOSAL_BYTES } from "../../server/core/protocol/acceptor.js";
import { ballotOf, comparePlaces } from "../../server/core/protocol/ledger.js";
import { withJoiners, withOffsetsLost } from "../../server/core/protocol/membership.js";
import { blankRecord } from "../../server/core/protocol/records.js";
import { defineGapless } from "../../server/core/strategies/gapless/definition.js";
import { START_PARAMS } from "../../server/postgres/data-directory.js";
import { sqlSession } from "../../server/postgres/sql-session.js";
import { openClient, Postgres, sql } from "../support/postgres.js";
import { installed, programs } from "../support/programs.js";
import { seeded } from "../support/random.js";
import { defer } from "../support/resources.js";
import { MemoryNode } from "./memory/node.js";

const EMPTY = { clusterId: "c", version: 0, step: 2, members: [], lost: [], lastClosedAtMs: 0 };
const membership = withJoiners(EMPTY, [
  { offset: 1, nodeId: "peer", clockMs: 0 },
  { offset: 2, nodeId: "me", clockMs: 0 },
]);
const closed = withJoiners(withOffsetsLost(membership, [1, 2], { activeSurvivors: 0 }), [
  { offset: 2, nodeId: "heir", clockMs: 0 },
]);
const definition = defineGapless("invoices", {});
const common = { membership, definition, revision: 0, instance: "identity" };

/** Among them are texts that SQL, JSON, the wire's escapes and the two orders of Unicode could upset. */
const SCOPES = ["", "a", "a b", "O'Neil\\\"", "~0041", "é", "東京", "\uff5e", "😀"];
const PERIODS = ["2025-01-01", "2026-01-01"];

/** A batch is the same whoever proposes it, as a decided one is. */
function batchOf(scope, index, size = 1 + (index % 3)) {
  const entries = Array.from({ length: size }, (_, at) => {
    const number = 2n ** 62n + BigInt(index * 10_000 + at);
    const [period, key] = [PERIODS[index % 2], `${scope}#${index}.${at}`];
    return {
      kind: "assigned",
      scope,
      period,
      first: number,
      number,
      key,
      atMs: 17e11,
      caller: "Zoë",
    };
  });
  return { index, entries };
}

const proposalOf = (scope, ballot, index) => ({
  scope,
  ballot,
  batch: batchOf(scope, index),
  previous: index > 1 ? batchOf(scope, index - 1) : undefined,
});

async function onClient(client) {
  await client.query("DROP SCHEMA IF EXISTS ticketd CASCADE");
  const session = sqlSession(client, () => {});
  await session.migrate();
  await client.query(
    "CREATE OR REPLACE FUNCTION ticketd.instance() RETURNS text LANGUAGE sql AS $$ SELECT 'identity' $$",
  );
  const fence = () => client.query("UPDATE ticketd.node SET identity = 'that of the original'");
  return { ...session, fence, client };
}

function inMemory() {
  const node = new MemoryNode("identity", Date.now);
  node.migrate();
  return Object.assign(node, { fence: () => (node.identity += "'") });
}

async function activate(node) {
  await node.enroll({ nodeId: "me", membership });
  await node.merge({ membership, sequences: [{ ...blankRecord(definition), serving: true }] });
  await node.setPhase({ membership, phase: "active" });
  return node;
}

function randomCall(random, step, seen) {
  const some = (items) => items.filter(() => random.chance(0.4));
  const ballot = ballotOf(1, step + random.between(0, 12), `u${step}`);
  const index = () => random.between(1, 12);
  const keysOf = (scope) => some([1, 2, 3, 4, 5].map((index) => `${scope}#${index}.0`));
  const questions = some(SCOPES).map((s) => ({
    scope: s,
    keys: keysOf(s),
    periods: some(PERIODS),
  }));
  const proposals = some(SCOPES).map((scope) => proposalOf(scope, ballot, index()));
  const batches = some([...SCOPES, ...SCOPES]).map((s) => ({ scope: s, ...batchOf(s, index()) }));
  const limit = random.between(1, 9);
  const scopes = some(SCOPES).sort();
  const period = random.pick([undefined, ...PERIODS]);
  const number = random.pick([0n, 2n ** 62n + BigInt(index() * 10_000)]);
  const after = { scope: scopes[0] ?? "", period: period ?? random.pick(PERIODS), number };
  const ranges = scopes.map((scope) => ({ scope, from: index(), until: 3 + index() }));
  const cursor = random.pick([...seen, { stamp: 1, instance: "another" }]);
  const promise = random.chance(0.3) ? ballot : undefined;
  return random.pick([
    ["promise", { ballot, questions }],
    ["accept", { ballot, proposals }],
    ["accept", { ballot, proposals }],
    ["readScopes", { questions }],
    ["readHeads", { scopes }],
    ["readHeads", { from: random.pick(SCOPES), limit }],
    ["readEntries", { after, scopes, period, limit }],
    ["readBatches", { ranges, limit }],
    ["readJournal", { after: cursor, limit }],
    ["describeLedger", {}],
    ["copyLedger", { era: 0, batches, proposals, promise, cursors: { peer: cursor } }],
  ]);
}

/** Leaves out what the contract does not fix. */
function normal(answer) {
  for (const { entries } of answer.batches ?? []) entries.sort(comparePlaces);
  return answer;
}

async function expectTheSameAnswers(real, steps) {
  const [model, random, seen] = [await activate(inMemory()), seeded(steps), []];
  await activate(real);
  const both = async (method, request) => {
    const expected = await model[method](request);
    const answer = normal(await real[method](request));
    expect({ method, answer }).toEqual({ method, answer: expected });
    if (expected.state?.end) seen.push(expected.state.end);
  };
  const run = async (count, from, base) => {
    for (let step = from; step < from + count; step++) {
      const [method, request] = randomCall(random, step, seen);
      const odd = random.pick([
        { instance: "another" },
        { membership: { ...base.membership, version: 99 } },
      ]);
      await both(method, { ...base, ...request, ...(random.chance(0.06) && odd) });
    }
  };
  await run(steps, 0, common);
  await both("dropLedger", { ...common, era: 0 });
  for (const node of [model, real]) await node.fence();
  await run(steps / 10, steps, common);
  for (const node of [model, real]) await node.enroll({ nodeId: "heir", membership: closed });
  const heir = { ...common, membership: closed };
  await run(steps / 10, 2 * steps, heir);
  for (const era of [0, closed.orderedClosedVersion]) {
    for (const node of [model, real]) while (!(await node.dropLedger({ ...heir, era })).finished);
    await both("describeLedger", heir);
    await both("readHeads", { ...heir, instance: undefined, from: "", limit: 100 });
  }
  expect(model.ledgers.get("invoices").scopes.size).toBe(0);
}

test("PGlite answers random calls as the simulated acceptor does", async () => {
  const db = await PGlite.create({ startParams: START_PARAMS });
  const client = new pg.Client(createPgConfig(db));
  await client.connect();
  defer(() => client.end().then(() => db.close()));
  await expectTheSameAnswers(await onClient(client), 200);
});

test.for(["13", "18"])("so does Postgres %s", async (version, context) => {
  const postgres = await Postgres.create({}, installed(`postgresql=${version}`, context));
  await expectTheSameAnswers(await onClient(await openClient(postgres.url)), 200);
});

describe.skipIf(!programs.postgres)("Postgres", () => {
  let postgres;
  beforeAll(async () => void (postgres = await Postgres.create()));
  const blankNode = async (url = postgres.url) => onClient(await openClient(url));
  const ballot = ballotOf(1, 1, "u");

  test("answers random calls as the simulated acceptor does", async () => {
    await expectTheSameAnswers(await blankNode(), 1000);
  });

  test("does so in a database whose encoding lacks most letters", async () => {
    await sql(
      postgres.adminUrl,
      "CREATE DATABASE latin OWNER ticketd ENCODING 'LATIN1' TEMPLATE template0",
    );
    await expectTheSameAnswers(await blankNode(postgres.urlOf("latin")), 100);
  });

  test("stops reporting once the proposals are large, but always reports the first", async () => {
    const node = await activate(await blankNode());
    const scopes = Array.from({ length: 20 }, (_, at) => `s${at}`);
    const proposals = scopes.map((scope) => ({ scope, ballot, batch: batchOf(scope, 1, 1000) }));
    await node.accept({ ...common, ballot, proposals });
    const questions = scopes.map((scope) => ({ scope, keys: [], periods: [] }));
    const { reports } = await node.readScopes({ ...common, questions });
    const [{ bytes }] = await sql(
      postgres.url,
      "SELECT max(pg_column_size(proposal)) AS bytes FROM ticketd.scopes",
    );
    const fitting = Math.ceil(MAX_PROPOSAL_BYTES / bytes);
    expect(reports.map(({ scope }) => scope)).toEqual(scopes.slice(0, fitting));
    expect(fitting).toBeLessThan(scopes.length);
  });

  test("keeps only the end of the journal", async () => {
    const node = await activate(await blankNode());
    const write = (count) =>
      node.client.query(
        `SELECT ticketd.write_journal('invoices', array_fill('s'::text, ARRAY[${count}]))`,
      );
    const read = async () =>
      (await node.readJournal({ ...common, after: { stamp: 1, instance: "identity" }, limit: 1 }))
        .page;
    await write(1);
    await write(JOURNAL_LENGTH - 1);
    expect(await read()).toMatchObject({ scopes: ["s"] });
    await write(1);
    expect(await read()).toBeNull();
  });

  test("reads a few rows for a round, with plans that it made while the tables were empty", async () => {
    const node = await activate(await blankNode());
    const round = async (index) => {
      const at = { ...common, ballot: ballotOf(1, index, "u") };
      await node.promise({ ...at, questions: [{ scope: "a", keys: ["new"], periods: PERIODS }] });
      await node.accept({ ...at, proposals: [proposalOf("a", at.ballot, index)] });
      await node.readBatches({
        ...at,
        ranges: [{ scope: "a", from: index - 1, until: 1e9 }],
        limit: 1,
      });
      const after = { scope: "a", period: PERIODS[0], number: 2500n };
      await node.readEntries({ ...at, after, scopes: ["a"], limit: 1 });
    };
    await node.client.query("ANALYZE ticketd.entries, ticketd.scopes, ticketd.journal");
    for (let index = 1; index <= 8; index++) await round(index);
    await node.client.query(`
      INSERT INTO ticketd.entries SELECT -n, n, n, 0, 'invoices', 'a', '2025-01-01', 'assigned', n, '' FROM generate_series(1, 5000) n;
      INSERT INTO ticketd.scopes (sequence, scope, promised) SELECT 'invoices', n, '' FROM generate_series(1, 5000) n`);
    const rowsRead = async () => {
      const { rows } = await node.client
        .query(`SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0))::integer AS read
        FROM pg_stat_xact_user_tables WHERE relname IN ('entries', 'scopes', 'journal')`);
      return rows[0].read;
    };
    await node.client.query("BEGIN");
    const before = await rowsRead();
    await round(9);
    expect((await rowsRead()) - before).toSatisfy((rows) => rows > 0 && rows < 50);
    await node.client.query("COMMIT");
  });
});
