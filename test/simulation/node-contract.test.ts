// One suite for the simulated node and for Postgres, so that they cannot drift apart.
import pg from "pg";
import { beforeAll, describe, expect, test } from "vitest";
import { MAX_ID } from "../../client/common/limits.js";
import { withJoiners, withOffsetsLost } from "../../server/core/protocol/membership.js";
import { blankRecord } from "../../server/core/protocol/records.js";
import { defineAutoIncrement } from "../../server/core/strategies/auto-increment/definition.js";
import { defineOrdered } from "../../server/core/strategies/ordered/definition.js";
import { defineSnowflake } from "../../server/core/strategies/snowflake/definition.js";
import { sqlSession } from "../../server/postgres/sql-session.js";
import { Postgres } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { seeded } from "../support/random.js";
import { defer } from "../support/resources.js";
import { MemoryNode } from "./memory/node.js";

const NOW = Date.UTC(2026, 5, 1);
const EMPTY = { clusterId: "c", version: 0, step: 2, members: [], lost: [], lastClosedAtMs: 0 };
const membership = withJoiners(EMPTY, [
  { offset: 1, nodeId: "peer", clockMs: 0 },
  { offset: 2, nodeId: "me", clockMs: 0 },
]);
const doubled = withJoiners(membership, [{ offset: 3, nodeId: "third", clockMs: 0 }]);
const forced = withOffsetsLost(doubled, [2], { activeSurvivors: 1 });
const recovered = withJoiners(forced, [{ offset: 2, nodeId: "heir", clockMs: NOW }]);
const orders = defineAutoIncrement("orders", {});
const invoices = defineOrdered("invoices", {});
const events = defineSnowflake("events", { workers: "0-5", maxWindowMs: 20_000 }, NOW);

const record = (definition, ceiling = 0n, more = {}) => ({
  ...blankRecord(definition),
  ...{ serving: true, proposed: ceiling, granted: ceiling, ...more },
});

let client;
beforeAll(async () => {
  if (!programs.postgres) return;
  client = new pg.Client((await Postgres.create()).url);
  await client.connect();
  defer(() => client.end());
});

const blankNodes = {
  async memory() {
    let nowMs = NOW;
    const node = new MemoryNode("identity", () => nowMs);
    node.migrate();
    return Object.assign(node, {
      setClock: (ms) => (nowMs = ms),
      fence: () => (node.identity += "'"),
    });
  },
  async postgres() {
    await client.query("DROP SCHEMA IF EXISTS ticketd CASCADE");
    const session = sqlSession(client, () => {});
    await session.migrate();
    await client.query(`CREATE OR REPLACE FUNCTION ticketd.clock_ms() RETURNS bigint LANGUAGE sql
      AS $$ SELECT current_setting('test.now')::bigint $$; SET test.now = ${NOW};
      CREATE OR REPLACE FUNCTION ticketd.instance() RETURNS text LANGUAGE sql AS $$ SELECT 'identity' $$`);
    return {
      ...session,
      setClock: (ms) => client.query(`SET test.now = ${ms}`),
      fence: () => client.query("UPDATE ticketd.node SET identity = 'that of the original'"),
    };
  },
};

async function activeNode(kind, nodeId = "me", at = membership) {
  const node = await blankNodes[kind]();
  await node.enroll({ nodeId, membership: at });
  await node.merge({
    membership: at,
    sequences: [record(orders, 1000n), record(events), record(invoices)],
  });
  await node.setPhase({ membership: at, phase: "active" });
  return node;
}

const block = { membership, definition: orders, revision: 0, count: 10, needed: 0, above: 0n };
const window = {
  membership,
  definition: events,
  revision: 0,
  workers: [[0, 5]],
  startMs: NOW,
  endMs: NOW + 9000,
};
const seen = {
  membership,
  definition: orders,
  reserverId: "peer",
  slot: 1,
  mark: 101n,
  ceiling: 0n,
  floor: 0n,
};
const receipt = (sequence, slot, mark) => ({ nodeId: "me", sequence, slot, mark });

describe.each(programs.postgres ? ["memory", "postgres"] : ["memory"])("a node in %s", (kind) => {
  test("reserves its own offset, above every mark and above the server's last block", async () => {
    const node = await activeNode(kind);
    expect(await node.reserveBlock(block)).toEqual({
      first: 2n,
      count: 10,
      ceiling: 1000n,
      receipt: receipt("orders", 2, 20n),
    });
    expect(await node.reserveBlock(block)).toMatchObject({ first: 22n });
    await node.witness(seen);
    expect(await node.reserveBlock(block)).toMatchObject({ first: 102n });
    expect(await node.reserveBlock({ ...block, above: 500n })).toMatchObject({ first: 502n });
  });

  test("stops at the granted ceiling, whatever is proposed, and at the maximum", async () => {
    const node = await activeNode(kind);
    await node.merge({ membership, sequences: [record(orders, 0n, { proposed: MAX_ID })] });
    expect(await node.reserveBlock({ ...block, above: 995n })).toMatchObject({
      first: 996n,
      count: 3,
    });
    expect(await node.reserveBlock(block)).toEqual({ refused: "ceiling" });
    await node.merge({ membership, sequences: [record(orders, MAX_ID)] });
    const last = await node.reserveBlock({ ...block, above: MAX_ID - 2n });
    expect(last).toMatchObject({ first: MAX_ID - 1n, count: 1 });
    expect(await node.reserveBlock(block)).toEqual({ refused: "exhausted", highest: MAX_ID - 1n });
  });

  test("as a witness gives the previous mark, and never lowers one", async () => {
    const node = await activeNode(kind);
    expect(await node.witness(seen)).toEqual({
      previous: 0n,
      floor: 0n,
      receipt: receipt("orders", 1, 101n),
    });
    expect(await node.witness({ ...seen, mark: 7n })).toEqual({ previous: 101n, floor: 0n });
    expect(await node.witness(seen)).toEqual({ previous: 101n, floor: 0n });
  });

  test("refuses a server with an older membership, and takes no ceiling from a newer", async () => {
    const node = await activeNode(kind);
    await node.witness({ ...seen, membership: doubled, ceiling: 5000n });
    expect(await node.reserveBlock(block)).toMatchObject({ ceiling: 1000n });
    await node.adopt({ membership: doubled });
    expect(await node.witness(seen)).toEqual({ refused: "membership" });
    expect(await node.reserveBlock(block)).toEqual({ refused: "membership" });
    expect(await node.adopt({ membership })).toEqual({ refused: "membership" });
  });

  test("gives each of its worker numbers once until its window has passed", async () => {
    const node = await activeNode(kind);
    for (const worker of [0, 2, 4]) expect(await node.takeWindow(window)).toMatchObject({ worker });
    expect(await node.takeWindow(window)).toEqual({ refused: "no-free-worker" });
    await node.setClock(NOW + 9001);
    const later = { ...window, startMs: NOW + 9001, endMs: NOW + 20_000 };
    expect(await node.takeWindow(later)).toEqual({
      worker: 0,
      busy: [0],
      receipt: receipt("events", 0, BigInt(later.endMs)),
    });
    const extension = { ...later, worker: 0, heldEndMs: window.endMs };
    expect(await node.extendWindow(extension)).toEqual({ refused: "not-held" });
    expect(await node.extendWindow({ ...extension, worker: 2 })).toMatchObject({ worker: 2 });
  });

  test("refuses a window that is out of line with its clock", async () => {
    const node = await activeNode(kind);
    for (const wrong of [
      { startMs: NOW + 5001 },
      { startMs: NOW - 5001 },
      { endMs: NOW + 25_001 },
    ]) {
      expect(await node.takeWindow({ ...window, ...wrong })).toEqual({ refused: "clock" });
    }
  });

  test("at a lost offset keeps its worker numbers closed", async () => {
    const node = await activeNode(kind, "heir", recovered);
    const at = (startMs) => ({ ...window, membership: recovered, startMs, endMs: startMs + 1000 });
    await node.setClock(NOW + 30_000);
    expect(await node.takeWindow(at(NOW + 30_000))).toEqual({ refused: "closed" });
    expect(await node.takeWindow(at(NOW + 30_001))).toMatchObject({ worker: 2 });
  });

  test("that holds less than a receipt shows is fenced for good, and cannot be resumed", async () => {
    const node = await activeNode(kind);
    const held = (await node.reserveBlock(block)).receipt;
    expect((await node.showReceipt(held)).enrollment.fenced).toBe(false);
    expect(
      (await node.showReceipt({ ...held, nodeId: "peer", mark: 999n })).enrollment.fenced,
    ).toBe(false);
    await node.showReceipt({ ...held, mark: held.mark + 1n, instance: "a copy" });
    expect((await node.describe()).enrollment.fenced).toBe(false);
    await node.showReceipt({ ...held, mark: held.mark + 1n, instance: "identity" });
    expect((await node.describe()).enrollment).toMatchObject({ fenced: true, forgot: true });
    expect(await node.reserveBlock(block)).toEqual({ refused: "unfit" });
    expect(await node.resume({ nodeId: "me", membership })).toEqual({ refused: "unfit" });
    expect(await node.setTrust({ membership, trusted: true })).toEqual({ refused: "unfit" });
  });

  test("takes nothing for a request that cannot fit", async () => {
    const node = await activeNode(kind);
    const request = { ...block, above: MAX_ID - 10n, needed: 6 };
    expect(await node.reserveBlock(request)).toEqual({
      refused: "exhausted",
      highest: MAX_ID - 10n,
    });
    expect(await node.reserveBlock(block)).toMatchObject({ first: 2n });
  });

  test("once fenced neither reserves nor witnesses", async () => {
    const node = await activeNode(kind);
    await node.fence();
    expect((await node.describe()).enrollment.fenced).toBe(true);
    expect(await node.reserveBlock(block)).toEqual({ refused: "unfit" });
    expect(await node.takeWindow(window)).toEqual({ refused: "unfit" });
    expect(await node.witness(seen)).toEqual({ refused: "unfit" });
  });
});

test.skipIf(!programs.postgres).each([1, 2, 3, 4, 5, 6])(
  "both give the same answers to 500 random statements, seed %i",
  async (seed) => {
    const { pick, between, chance } = seeded(seed);
    const nodes = [await activeNode("memory"), await activeNode("postgres")];
    const memberships = [membership, doubled, forced, recovered, { ...membership, clusterId: "x" }];
    const small = [1n, 2n].map((start) => defineAutoIncrement("small", { start, max: 3000n }));
    small.push(defineAutoIncrement("small", { max: 2000n, headroom: 40n }));
    let nowMs = NOW;
    for (let turn = 0; turn < 500; turn++) {
      const { enrollment } = nodes[0].describe();
      const common = {
        membership: chance(0.85) ? enrollment.membership : pick(memberships),
        revision: between(0, 12),
      };
      const definition = pick([orders, ...small]);
      const value = () => BigInt(between(0, 6 * turn));
      const [held] = nodes[0].readSequences({ names: ["events"] });
      const { slot: worker, mark } = pick([...held.marks, { slot: 2, mark: 0n }]);
      const times = { startMs: nowMs + between(-6000, 6000), endMs: nowMs + between(7000, 27_000) };
      const marks = [{ slot: between(1, 4), mark: value() }];
      const settings = {
        revision: between(1, 1 + turn / 100),
        madeUnder: between(1, 1 + turn / 300),
        max: 3000n + value(),
        headroom: pick([30n, 900n]),
        ...(chance(0.3) && {
          text: {
            template: "{n}",
            secret: pick(["a", "b"]),
            ...(chance(0.9) && { pending: true }),
          },
        }),
      };
      const merged = record(pick([definition, invoices]), value(), {
        ...(chance(0.3) && { settings }),
        ...(chance(0.1) && { openedVersion: between(1, forced.version + 1) }),
        serving: chance(0.7),
        ...(chance(0.1) && { ceilingStage: 2 * between(1, 1 + turn / 200) }),
        ...(chance(0.03) && { ceilingStage: 2 * between(1, 1 + turn / 200) - 1, granted: 0n }),
        floor: value() / 4n,
        marks,
      });
      const statements = [
        [
          "reserveBlock",
          {
            ...common,
            definition,
            count: between(1, 50),
            needed: pick([0, 900]),
            above: value() / 2n,
          },
        ],
        [
          "grantRound",
          {
            ...common,
            definition: invoices,
            instance: chance(0.9) ? "identity" : "other",
            count: between(0, 9),
            above: value(),
            limit: 4n * value(),
            notBeforeMs: times.startMs,
          },
        ],
        [
          "readWitness",
          { ...seen, ...common, definition, ...marks[0], reserverId: pick(["peer", "me"]) },
        ],
        ["tryWrite", common],
        [
          "pulse",
          {
            ...common,
            namesAllowedIn: between(0, 9),
            sightings: [
              {
                nodeId: pick(["peer", "third"]),
                instance: pick(["x", "y"]),
                sinceMs: NOW + between(0, 2),
                seenMs: nowMs + between(-9000, 9000),
              },
            ],
          },
        ],
        [
          "confirm",
          {
            ...common,
            instance: pick(["identity", "other"]),
            afterMs: nowMs + between(-9, 9),
            compared: chance(0.3),
          },
        ],
        ["readForLevelling", { ...common, after: "", limit: 2 }],
        ["dropMarks", { ...common, names: ["invoices"] }],
        ["setTrust", { ...common, trusted: chance(0.5) }],
        [
          "takeWindow",
          {
            ...window,
            ...common,
            ...times,
            half: pick([0, 1, undefined]),
            workers: [
              [between(0, 5), 5],
              [0, 1],
            ],
          },
        ],
        ["extendWindow", { ...window, ...common, ...times, worker, heldEndMs: Number(mark) }],
        [
          "witness",
          {
            ...seen,
            ...common,
            definition,
            ...marks[0],
            ceiling: value(),
            floor: value() / 4n,
            reserverId: pick(["peer", "me"]),
          },
        ],
        [
          "merge",
          { ...common, sequences: [merged], maxSequences: pick([4, undefined, undefined]) },
        ],
        [
          "readSequences",
          { after: pick(["", "events"]), limit: between(1, 3), advancedOnly: chance(0.3) },
        ],
        ["setClock", (nowMs += between(0, 1000))],
        ["setPhase", { ...common, phase: chance(0.9) ? "active" : "leaving" }],
      ];
      const upheavals = [
        ["adopt", { membership: pick(memberships) }],
        ["enroll", { nodeId: pick(["me", "heir"]), membership: recovered }],
        ["enroll", { nodeId: "me", membership }],
        ["fence"],
        ["changeLineage", { membership: pick(memberships) }],
        ["catchUp", { ...common, sequences: [merged] }],
        ["resume", { ...common, nodeId: pick(["me", "heir"]) }],
      ];
      const stuck = enrollment.fenced || enrollment.membership === forced;
      const [method, request] = pick(chance(stuck ? 0.3 : 0.03) ? upheavals : statements);
      const [expected, actual] = await Promise.all(nodes.map((node) => node[method](request)));
      if (method !== "setClock" && method !== "fence")
        expect(actual, `${turn} ${method}`).toEqual(expected);
    }
    const all = { after: "", limit: 10 };
    expect(await nodes[1].readSequences(all)).toEqual(nodes[0].readSequences(all));
    const { life, ...described } = nodes[0].describe();
    expect(await nodes[1].describe()).toEqual({
      ...described,
      postgresVersion: expect.any(Number),
      life: { ...life, startedMs: expect.any(Number) },
    });
  },
);
