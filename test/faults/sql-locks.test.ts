// Each lock in migrations/functions has a race that it decides. The race is run on the functions as
// they are, and again with that lock cut out of their text, which must change the outcome.
import { beforeAll, describe, expect, test } from "vitest";
import { withJoiners } from "../../server/core/protocol/membership.js";
import { blankRecord } from "../../server/core/protocol/records.js";
import { defineAutoIncrement } from "../../server/core/strategies/auto-increment/definition.js";
import { defineOrdered } from "../../server/core/strategies/ordered/definition.js";
import { defineSnowflake } from "../../server/core/strategies/snowflake/definition.js";
import { sqlSession } from "../../server/postgres/sql-session.js";
import { toWire } from "../../server/postgres/wire.js";
import { times } from "../support/fleet.js";
import { openClient, Postgres, sql } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { until } from "../support/resources.js";

const EMPTY = { clusterId: "c", version: 0, step: 2, members: [], lost: [], lastClosedAtMs: 0 };
const membership = withJoiners(EMPTY, [
  { offset: 1, nodeId: "peer", clockMs: 0 },
  { offset: 2, nodeId: "me", clockMs: 0 },
]);
const grown = withJoiners(membership, [{ offset: 3, nodeId: "third", clockMs: 0 }]);
const orders = defineAutoIncrement("orders", {});
const tickets = defineAutoIncrement("tickets", {});
const invoices = defineOrdered("invoices", {});
const events = defineSnowflake("events", {}, Date.now());

const recordOf = (definition) => ({
  ...blankRecord(definition),
  ...{ serving: true, proposed: 1000n, granted: 1000n },
});
const blockOf = (definition) => ({
  membership,
  definition,
  revision: 0,
  count: 10,
  needed: 0,
  above: 0n,
});
const witnessed = {
  membership,
  definition: orders,
  reserverId: "peer",
  slot: 1,
  mark: 101n,
  ceiling: 0n,
  floor: 0n,
};

let postgres;
beforeAll(async () => void (postgres = programs.postgres && (await Postgres.create())));

/** A connection that can keep a transaction open, and can tell when it waits for a lock. */
async function connectTo(url) {
  const client = await openClient(url);
  const isBlocked = async () => {
    const blockers = "SELECT FROM unnest(pg_blocking_pids($1))";
    return (await sql(postgres.adminUrl, blockers, [client.processID])).length > 0;
  };
  return {
    ...sqlSession(client, () => {}),
    query: (text, values) => client.query(text, values),
    isBlocked,
    /** Resolves once the call has ended or waits for a lock. A failure's outcome is its SQLSTATE. */
    async start(call) {
      let ended = false;
      const outcome = call.catch(({ code }) => code).finally(() => (ended = true));
      await until(() => ended || isBlocked());
      return { outcome };
    },
  };
}

/** Makes the database an active node anew, and returns a connection to it. */
async function activate(url) {
  const node = await connectTo(url);
  await node.query("DROP SCHEMA IF EXISTS ticketd CASCADE");
  await node.migrate();
  await node.enroll({ nodeId: "me", membership });
  await node.merge({
    membership,
    sequences: [orders, tickets, invoices, events].map((d) => recordOf(d)),
  });
  await node.setPhase({ membership, phase: "active" });
  return node;
}

async function cutOut(node, name, text) {
  const { rows } = await node.query(
    "SELECT pg_get_functiondef(oid) AS source FROM pg_proc WHERE proname = $1",
    [name],
  );
  expect(rows[0].source).toContain(text);
  await node.query(rows[0].source.replace(text, ""));
}

async function liftTimeouts(node) {
  const { rows } = await node.query(
    "SELECT oid::regprocedure AS name FROM pg_proc WHERE pronamespace = 'ticketd'::regnamespace AND proconfig IS NOT NULL",
  );
  await node.query(rows.map(({ name }) => `ALTER FUNCTION ${name} RESET lock_timeout;`).join(""));
}

/** Makes the second call while the first has yet to commit. Gives both answers. */
async function overlap([one, two], first, second = first) {
  await one.query("BEGIN");
  const answer = await first(one);
  const { outcome } = await two.start(second(two));
  await one.query("COMMIT");
  return [answer, await outcome];
}

const SEQUENCE_ROW = ["enter_reservation", "FOR NO KEY UPDATE"];

const RACES = {
  "what is read after a change of membership includes the reservations in flight": {
    lock: ["lock_row", "LOCK TABLE ticketd.node IN ROW SHARE MODE;"],
    async race(nodes) {
      const [, [{ marks }]] = await overlap(
        nodes,
        (node) => node.reserveBlock(blockOf(orders)),
        (node) =>
          node.adopt({ membership: grown }).then(() => node.readSequences({ names: ["orders"] })),
      );
      return marks;
    },
    locked: [{ slot: 2, mark: 20n }],
    unlocked: [],
  },
  "no reservation overtakes a change of membership that waits": {
    lock: ["lock_row", "LOCK TABLE ticketd.node IN EXCLUSIVE MODE;"],
    async race([early, changer, late]) {
      await early.query("BEGIN");
      await early.reserveBlock(blockOf(orders));
      await changer.query("BEGIN");
      const change = await changer.start(changer.adopt({ membership: grown }));
      const { outcome } = await late.start(late.reserveBlock(blockOf(tickets)));
      await early.query("COMMIT");
      await change.outcome;
      await changer.query("COMMIT");
      return (await outcome).refused ?? "granted";
    },
    locked: "membership",
    unlocked: "granted",
  },
  "two blocks do not overlap": {
    lock: SEQUENCE_ROW,
    race: async (nodes) =>
      (await overlap(nodes, (node) => node.reserveBlock(blockOf(orders)))).map(
        ({ first }) => first,
      ),
    locked: [2n, 22n],
    unlocked: [2n, 2n],
  },
  "two windows are not of one worker number": {
    lock: SEQUENCE_ROW,
    async race(nodes) {
      const take = (node) => {
        const [startMs, endMs] = [Date.now(), Date.now() + 60_000];
        return node.takeWindow({ ...blockOf(events), workers: [[0, 5]], startMs, endMs });
      };
      return (await overlap(nodes, take)).map(({ worker }) => worker);
    },
    locked: [0, 2],
    unlocked: [0, 0],
  },
  "two rounds do not overlap": {
    lock: SEQUENCE_ROW,
    async race(nodes) {
      const { instance } = await nodes[0].describe();
      const round = { ...blockOf(invoices), instance, limit: 1000n, notBeforeMs: 0 };
      return (await overlap(nodes, (node) => node.grantRound(round))).map(({ first }) => first);
    },
    locked: [1n, 11n],
    unlocked: [1n, 1n],
  },
  "a witness tells the second of two equal marks of the first": {
    lock: ["store_sequence", "FOR NO KEY UPDATE"],
    race: async (nodes) =>
      (await overlap(nodes, (node) => node.witness(witnessed))).map(({ previous }) => previous),
    locked: [0n, 101n],
    unlocked: [0n, 0n],
  },
  "two merges in opposite orders do not deadlock": {
    lock: ["store_records", "ORDER BY 2"],
    async race([holder, one, two]) {
      const sequences = [recordOf(orders), recordOf(tickets)];
      await holder.query("BEGIN");
      await holder.reserveBlock(blockOf(orders));
      const merges = [
        await one.start(one.merge({ membership, sequences })),
        await two.start(two.merge({ membership, sequences: sequences.toReversed() })),
      ];
      await holder.query("COMMIT");
      const outcomes = await Promise.all(merges.map(({ outcome }) => outcome));
      return outcomes.filter((outcome) => !outcome.conflicts);
    },
    locked: [],
    unlocked: ["40P01"],
  },
  "the test of writes waits for a lock on the sequences, as a witness would": {
    lock: ["try_mark", "LOCK TABLE ticketd.sequences IN ROW EXCLUSIVE MODE;"],
    async race([holder, tester]) {
      await holder.query("BEGIN; LOCK ticketd.sequences IN SHARE MODE");
      const { outcome } = await tester.start(tester.tryWrite({ membership }));
      const waits = await tester.isBlocked();
      await holder.query("COMMIT");
      await outcome;
      return waits;
    },
    locked: true,
    unlocked: false,
  },
};

/** Every function that a server or a command calls on a node that is in use. */
const BOUNDED = [
  ...["heartbeat", "read_sequences", "read_witness", "try_write", "witness", "merge", "adopt"],
  ...["reserve_block", "take_window", "extend_window", "grant_round"],
  ...["set_phase", "set_trust", "catch_up", "resume"],
];

describe.skipIf(!programs.postgres)("the locks of the SQL functions", () => {
  test.each(Object.keys(RACES))("%s", async (name) => {
    const { lock, race, locked, unlocked } = RACES[name];
    const run = async (change) => {
      const node = await activate(postgres.url);
      // So that a slow machine cannot end a wait.
      await liftTimeouts(node);
      await change?.(node);
      const nodes = await times(3, () => connectTo(postgres.url));
      const outcome = await race(nodes);
      // Whatever still runs has ended once this is answered.
      await Promise.all(nodes.map((other) => other.query("SELECT")));
      return outcome;
    };
    expect(await run()).toEqual(locked);
    expect(await run((node) => cutOut(node, ...lock))).toEqual(unlocked);
  });

  test("no function waits for a lock for ever", async () => {
    const request = toWire({ membership, names: ["orders"], schemaVersion: 4 });
    const callAllUnderLock = async (change) => {
      const url = await postgres.createDatabase();
      const holder = await activate(url);
      await change?.(holder);
      await holder.query("BEGIN; LOCK ticketd.node, ticketd.sequences");
      return times(BOUNDED.length, async (at) => {
        const node = await connectTo(url);
        return {
          node,
          ...(await node.start(node.query(`SELECT ticketd.${BOUNDED[at]}($1)`, [request]))),
        };
      });
    };
    const byName = async (calls, read) =>
      Object.fromEntries(
        await times(calls.length, async (at) => [BOUNDED[at], await read(calls[at])]),
      );
    const all = (value) => Object.fromEntries(BOUNDED.map((name) => [name, value]));

    const unbounded = await callAllUnderLock(liftTimeouts);
    const bounded = await callAllUnderLock();
    expect(await byName(bounded, ({ outcome }) => outcome)).toEqual(all("55P03"));
    expect(await byName(unbounded, ({ node }) => node.isBlocked())).toEqual(all(true));
  });
});
