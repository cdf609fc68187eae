// One suite for the simulated acceptor, Postgres and PGlite, so that they cannot drift apart.
import { PGlite } from "@electric-sql/pglite";
import { createPgConfig } from "@electric-sql/pglite/node-postgres";
import pg from "pg";
import { beforeAll, describe, expect, test } from "vitest";
import {
  ABANDONED_MS,
  JOURNAL_LENGTH,
  MAX_PROPOSAL_BYTES,
} from "../../server/core/protocol/acceptor.js";
import { ballotAfter, ballotOf, DATES_SCHEMA } from "../../server/core/protocol/ledger.js";
import { withJoiners, withOffsetsLost } from "../../server/core/protocol/membership.js";
import { blankRecord } from "../../server/core/protocol/records.js";
import { defineGapless } from "../../server/core/strategies/gapless/definition.js";
import { START_PARAMS } from "../../server/postgres/data-directory.js";
import { Postgres, sql } from "../support/postgres.js";
import { installed, programs } from "../support/programs.js";
import { seeded } from "../support/random.js";
import { defer } from "../support/resources.js";
import { inOrder } from "./gapless-memory-reads.js";
import { FIRST_INSTANCE, memoryNode, nodeOn, NOW, postgresNode } from "./memory/contract.js";

const EMPTY = { clusterId: "c", version: 0, step: 2, members: [], lost: [], lastClosedAtMs: 0 };
const membership = withJoiners(EMPTY, [
  { offset: 1, nodeId: "peer", clockMs: 0 },
  { offset: 2, nodeId: "me", clockMs: 0 },
]);
const closed = withJoiners(withOffsetsLost(membership, [1, 2], { activeSurvivors: 0 }), [
  { offset: 2, nodeId: "heir", clockMs: 0 },
]);
const definition = defineGapless("invoices", {});
const common = { membership, definition, revision: 0, instance: FIRST_INSTANCE };

/** Among them are texts that SQL, JSON, the wire's escapes and the two orders of Unicode could upset. */
const SCOPES = ["", "a", "a b", "O'Neil\\\"", "~0041", "é", "東京", "\uff5e", "😀"];
const PERIODS = ["2025-01-01", "2026-01-01"];

const numberOf = (index, at) => 2n ** 62n + BigInt(index * 10_000 + at);

/** A batch is the same whoever proposes it, as a decided one is. Every fourth has imports on a run. */
function batchOf(scope, index, size = 1 + (index % 3), caller = "Zoë") {
  const period = PERIODS[index % 2];
  const entryOf = (kind, first, number, key) => ({
    kind,
    scope,
    period,
    first,
    number,
    key,
    atMs: 17e11,
    caller,
  });
  const isImport = index % 4 === 0;
  const entries = Array.from({ length: size }, (_, at) => {
    const number = numberOf(index, isImport ? 2 * at : at);
    return {
      ...entryOf("assigned", number, number, `${scope}#${index}.${at}`),
      ...(index > 5 && { date: "2026-03-31" }),
      ...(isImport && { imported: true }),
    };
  });
  const run = entryOf("advanced", numberOf(index, -1), numberOf(index, 2 + (index % 8)), "");
  return { index, entries: isImport ? [run, ...entries] : entries };
}

const proposalOf = (scope, ballot, index, caller) => ({
  scope,
  ballot,
  batch: batchOf(scope, index, undefined, caller),
  previous: index > 1 ? batchOf(scope, index - 1) : undefined,
});

async function activate(node) {
  await node.enroll({ nodeId: "me", membership });
  await node.merge({ membership, sequences: [{ ...blankRecord(definition), serving: true }] });
  await node.setPhase({ membership, phase: "active" });
  return node;
}

/** `model` is looked at only to choose arguments that hit something. */
function randomCall(random, step, seen, model) {
  const some = (items) => items.filter(() => random.chance(0.4));
  const ballot = ballotOf(1, step + random.between(0, 12), `u${step}`);
  const index = () => random.between(1, 12);
  const caller = () => (random.chance(0.05) ? "who makes a conflict" : undefined);
  const placeIn = (index) => ({
    period: PERIODS[index % 2],
    number: numberOf(index, random.between(0, 4)),
  });
  const questions = some(SCOPES).map((scope) => ({
    scope,
    keys: some([1, 2, 3, 4, 8].map((index) => `${scope}#${index}.0`)),
    periods: some(PERIODS),
    ...(random.chance(0.5) && {
      numbers: some([1, 2, 4, 8]).map(placeIn),
      lastKeys: random.chance(0.5),
    }),
  }));
  const proposals = some(SCOPES).map((scope) =>
    random.chance(0.1)
      ? { scope, ballot, batch: { index: 13, entries: [] } }
      : proposalOf(scope, ballot, index(), caller()),
  );
  const batches = some(SCOPES).flatMap((scope) =>
    [...new Set([index(), index()])].map((at) => ({
      scope,
      ...batchOf(scope, at, undefined, caller()),
    })),
  );
  const held = model.ledgers.get(definition.name)?.scopes;
  const decided = some(SCOPES).map((scope) => ({
    scope,
    ballot: (random.chance(0.8) && held?.get(scope)?.proposal?.ballot) || ballot,
  }));
  const used = held?.get(random.pick(SCOPES))?.promised || ballot;
  const next = random.pick([ballotAfter(ballot), ballotAfter(used), used]);
  const limit = random.between(1, 9);
  const scopes = some(SCOPES).sort();
  const place = placeIn(index());
  const after = { scope: scopes[0] ?? "", ...place, ...(random.chance(0.3) && { number: 0n }) };
  const page = {
    after,
    period: random.pick([undefined, place.period]),
    limit,
    lastOnly: random.chance(0.3),
  };
  const ranges = scopes.map((scope) => ({ scope, from: index(), until: 3 + index() }));
  const cursor = random.pick([...seen, { stamp: 1, instance: "another" }]);
  const promise = random.chance(0.3) ? ballot : undefined;
  const needsSchema = random.chance(0.02) ? DATES_SCHEMA : undefined;
  const sequence = definition.name;
  return random.pick([
    ["promise", { ballot, questions }],
    ["accept", { ballot, proposals, needsSchema }],
    ["accept", { ballot: next, proposals: proposals.map((p) => ({ ...p, ballot: next })) }],
    ["accept", { ballot, proposals }],
    ["settle", { decided }],
    ["settle", { decided }],
    ["readScopes", { questions, brief: random.chance(0.5) }],
    ["readHeads", random.pick([{ scopes }, { from: random.pick(SCOPES), limit }])],
    ["readPageScopes", { ...page, limit: 3 * limit }],
    ["readEntries", { ...page, scopes }],
    ["readEntries", { ...page, scopes }],
    ["readBatches", { ranges, limit }],
    ["readJournal", { after: cursor, limit }],
    ["readUnsettled", { after: random.pick([undefined, { sequence, scope: after.scope }]), limit }],
    ["readFullest", { periods: PERIODS.map((period) => ({ sequence, period })) }],
    ["describeLedger", {}],
    ["copyLedger", { era: 0, batches, proposals, promise, needsSchema, cursors: { peer: cursor } }],
  ]);
}

/** Leaves out what the contract does not fix: the order within a batch, a report and a number. */
function normal(given) {
  const answer = structuredClone(given);
  const ofReports = (answer.reports ?? []).flatMap((r) => [r, r.proposal?.batch ?? []].flat());
  for (const { entries } of [...(answer.batches ?? []), ...ofReports]) entries.sort(inOrder);
  for (const lines of answer.edges ? [answer.batches, answer.edges] : [])
    lines.sort((a, b) => inOrder(a.entries[0], b.entries[0]));
  return answer;
}

async function expectTheSameAnswers(real, steps) {
  const [model, random, seen] = [await activate(memoryNode()), seeded(steps), []];
  await activate(real);
  const nodes = [model, real];
  const expected = { instance: FIRST_INSTANCE, receipts: {} };
  const met = new Set();
  const both = async (method, request, expecting = expected) => {
    const wanted = await model.expecting(expecting)[method](request);
    const answer = await real.expecting(expecting)[method](request);
    expect({ method, answer: normal(answer) }).toEqual({ method, answer: normal(wanted) });
    if (wanted.state?.end) seen.push(wanted.state.end);
    if (wanted.receipt) expected.receipts = { [wanted.receipt.nodeId]: wanted.receipt };
    met.add(`${method} ${wanted.refused ?? (wanted.conflicts?.length ? "conflict" : "")}`.trim());
    return wanted;
  };
  let step = 0;
  const run = async (count, base) => {
    for (const last = step + count; step < last; step++) {
      const [method, request] = randomCall(random, step, seen, model);
      const odd = random.pick([
        { instance: "another" },
        { membership: { ...base.membership, version: 99 } },
        { schemaVersion: DATES_SCHEMA - 1 },
      ]);
      await both(method, {
        ...base,
        instance: expected.instance,
        ...request,
        ...(random.chance(0.09) && odd),
      });
      if (step % 25 > 0) continue;
      for (const node of nodes) await node.setClock(NOW + (step / 25) * (ABANDONED_MS / 2));
      expect((await real.describe({})).unsettled).toBe(model.describe({}).unsettled);
    }
  };
  await run(steps / 2, common);
  // A server that has not heard of a restart is told so by every statement, and then goes on.
  const [restarted] = await Promise.all(nodes.map((node) => node.restart()));
  await run(steps / 20, common);
  expected.instance = restarted;
  await run(steps / 2, common);
  await both("dropLedger", { ...common, instance: restarted, era: 0 });

  // Every proposal is now from before a closing.
  const reopened = { ...membership, version: 5, orderedClosedVersion: 5 };
  for (const node of nodes) await node.adopt({ membership: reopened });
  await run(steps / 10, { ...common, membership: reopened });

  // It has acknowledged a write that it lacks.
  const { me } = expected.receipts;
  const receipts = { me: { ...me, mark: me.mark + 1n, instance: restarted } };
  const settle = { ...common, membership: reopened, instance: restarted, decided: [] };
  expect(await both("settle", settle, { ...expected, receipts })).toEqual({ refused: "unfit" });
  await run(steps / 10, { ...common, membership: reopened });

  for (const node of nodes) await node.enroll({ nodeId: "heir", membership: closed });
  const heir = { ...common, instance: restarted, membership: closed };
  await run(steps / 10, heir);
  for (const era of [0, closed.orderedClosedVersion]) {
    for (const node of nodes) while (!(await node.dropLedger({ ...heir, era })).finished);
    await both("describeLedger", heir);
    await both("readHeads", { ...heir, instance: undefined, from: "", limit: 100 });
  }
  expect(model.ledgers.get("invoices").scopes.size).toBe(0);
  await run(40, heir);
  return met;
}

test("PGlite answers random calls as the simulated acceptor does", async () => {
  const db = await PGlite.create({ startParams: START_PARAMS });
  const client = new pg.Client(createPgConfig(db));
  await client.connect();
  defer(() => client.end().then(() => db.close()));
  await expectTheSameAnswers(await nodeOn(client), 200);
});

test.for(["13", "18"])("so does Postgres %s", async (version, context) => {
  const postgres = await Postgres.create({}, installed(`postgresql=${version}`, context));
  await expectTheSameAnswers(await postgresNode(postgres), 200);
});

describe.skipIf(!programs.postgres)("Postgres", () => {
  let postgres;
  beforeAll(async () => void (postgres = await Postgres.create()));
  const blankNode = (url) => postgresNode(postgres, url);
  const ballot = ballotOf(1, 1, "u");

  test("answers random calls as the simulated acceptor does", async () => {
    const met = await expectTheSameAnswers(await blankNode(), 1200);
    const rare = [
      "accept conflict",
      "copyLedger conflict",
      "promise definition",
      "readEntries definition",
    ];
    expect([...met]).toEqual(expect.arrayContaining(rare));
  });

  test("does so in a database whose encoding lacks most letters", async () => {
    await postgres.start();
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

  test("keeps little of a settled batch, and reports it whole to a process of schema 3", async () => {
    const node = await activate(await blankNode());
    const proposal = { ...proposalOf("a", ballot, 2), batch: batchOf("a", 2, 1000) };
    await node.accept({ ...common, ballot, proposals: [proposal] });
    await node.settle({ ...common, decided: [proposal].map(({ scope }) => ({ scope, ballot })) });
    const { rows } = await node.client.query(
      "SELECT pg_column_size(proposal) AS bytes FROM ticketd.scopes",
    );
    expect(rows[0].bytes).toBeLessThan(400);
    const questions = [{ scope: "a", keys: [], periods: [] }];
    const [report] = normal(
      await node.readScopes({ ...common, questions, schemaVersion: 3 }),
    ).reports;
    expect(report).toMatchObject({
      own: true,
      held: [1, 3],
      proposal: { ballot, batch: proposal.batch },
    });
  });

  test("refuses an entry that differs from the one it holds, however it comes", async () => {
    const node = await activate(await blankNode());
    const forged = batchOf("a", 1, undefined, "forger");
    const [first, second] = [1, 2].map((counter) => ballotOf(1, counter, "u"));
    await node.accept({
      ...common,
      ballot: first,
      proposals: [{ scope: "a", ballot: first, batch: forged }],
    });
    const copy = (batch) =>
      node.copyLedger({ ...common, era: 0, batches: [{ scope: "a", ...batch }] });
    expect(await copy(batchOf("a", 1))).toEqual({ conflicts: [] });
    const proposals = [
      { ...proposalOf("a", second, 2), previous: forged },
      proposalOf("b", second, 1),
    ];
    expect([
      await copy(forged),
      await node.settle({ ...common, decided: [{ scope: "a", ballot: first }] }),
      await node.accept({ ...common, ballot: second, proposals }),
    ]).toMatchObject([
      { conflicts: ["a"] },
      { conflicts: ["a"] },
      { conflicts: ["a"], outbid: ["a"] },
    ]);
    expect(await sql(postgres.url, "SELECT DISTINCT caller FROM ticketd.entries")).toEqual([
      { caller: "Zo~00eb" },
    ]);
  });

  test("keeps only the end of the journal", async () => {
    const node = await activate(await blankNode());
    const write = (count) =>
      node.client.query(
        `SELECT ticketd.write_journal('invoices', array_fill('s'::text, ARRAY[${count}]))`,
      );
    const read = async () =>
      (
        await node.readJournal({
          ...common,
          after: { stamp: 1, instance: FIRST_INSTANCE },
          limit: 1,
        })
      ).page;
    await write(1);
    await write(JOURNAL_LENGTH - 1);
    expect(await read()).toMatchObject({ scopes: ["s"] });
    await write(1);
    expect(await read()).toBeNull();
  });

  test("reads a few rows for any statement, with plans that it made while the tables were empty", async () => {
    const node = await activate(await blankNode());
    const statementsOf = (index) => {
      const ballot = ballotOf(1, index, "u");
      const after = { scope: "a", period: PERIODS[0], number: 2500n };
      const questions = [
        { scope: "a", keys: ["new"], periods: PERIODS, numbers: [after], lastKeys: true },
      ];
      const proposals = [proposalOf("a", ballot, index)];
      return [
        ["promise", { ballot, questions }],
        ["accept", { ballot, proposals }],
        ["readUnsettled", { limit: 500 }],
        ["copyLedger", { era: 0, proposals }],
        ["settle", { decided: [{ scope: "a", ballot }] }],
        ["readScopes", { questions }],
        ["readBatches", { ranges: [{ scope: "a", from: index - 1, until: 1e9 }], limit: 1 }],
        ["readFullest", { periods: [{ sequence: "invoices", period: PERIODS[0] }] }],
        ...[false, true].flatMap((lastOnly) => [
          ["readPageScopes", { after, limit: 1, lastOnly }],
          ["readEntries", { after, scopes: ["a"], limit: 1, lastOnly }],
        ]),
      ].map(([method, request]) => [method, () => node[method]({ ...common, ...request })]);
    };
    await node.client.query(
      "ANALYZE ticketd.entries, ticketd.imports, ticketd.scopes, ticketd.journal",
    );
    for (let index = 1; index <= 8; index++) for (const [, run] of statementsOf(index)) await run();
    await node.client.query(`
      INSERT INTO ticketd.entries SELECT -n, n, n, 0, 'invoices', 'a', '2025-01-01', 'assigned', n, '' FROM generate_series(1, 5000) n;
      INSERT INTO ticketd.imports SELECT -n, n, n, 0, 'invoices', 'a', '2025-01-01', 'imported', n, '' FROM generate_series(5001, 9999) n;
      INSERT INTO ticketd.scopes (sequence, scope, promised, unsettled) SELECT 'invoices', n, '', false FROM generate_series(1, 5000) n`);
    const rowsRead = async () => {
      const { rows } = await node.client
        .query(`SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0))::integer AS read
        FROM pg_stat_xact_user_tables WHERE relname IN ('entries', 'imports', 'scopes', 'journal')`);
      return rows[0].read;
    };
    await node.client.query("BEGIN");
    const read = [];
    for (const [method, run] of statementsOf(10)) {
      const before = await rowsRead();
      await run();
      read.push({ method, rows: (await rowsRead()) - before });
    }
    expect(read.filter(({ rows }) => rows >= 50)).toEqual([]);
    expect(read[0].rows).toBeGreaterThan(0);
    await node.client.query("COMMIT");
  });
});
