// Random statements, restarts and receipts, to which the simulated node must answer as Postgres does.
import { beforeAll, expect, test } from "vitest";
import { defineAutoIncrement } from "../../../server/core/strategies/auto-increment/definition.js";
import { Postgres } from "../../support/postgres.js";
import { programs } from "../../support/programs.js";
import { seeded } from "../../support/random.js";
import {
  activate,
  doubled,
  forced,
  invoices,
  membership,
  orders,
  record,
  recovered,
  seen,
  window,
} from "./contract-cluster.js";
import { FIRST_INSTANCE, memoryNode, NOW, postgresNode } from "./contract.js";

let postgres;
beforeAll(async () => void (postgres = programs.postgres && (await Postgres.create())));

/** Leaves out what only a real Postgres knows. */
const normal = (answer) =>
  answer?.life ? { ...answer, postgresVersion: 0, life: { ...answer.life, startedMs: 0 } } : answer;

test.skipIf(!programs.postgres).each([1, 2, 3, 4, 5, 6])(
  "both give the same answers to 500 random statements, seed %i",
  async (seed) => {
    const { pick, between, chance } = seeded(seed);
    const nodes = [await activate(memoryNode()), await activate(await postgresNode(postgres))];
    const memberships = [membership, doubled, forced, recovered, { ...membership, clusterId: "x" }];
    const small = [1n, 2n].map((start) => defineAutoIncrement("small", { start, max: 3000n }));
    small.push(defineAutoIncrement("small", { max: 2000n, headroom: 40n }));
    const instances = [FIRST_INSTANCE];
    const anInstance = () => (chance(0.85) ? instances.at(-1) : pick([...instances, "other"]));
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
            template: pick(["{n}", "№{n}"]),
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
            instance: anInstance(),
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
        ["describe"],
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
            instance: anInstance(),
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
        ["restart"],
        ["changeLineage", { membership: pick(memberships) }],
        ["catchUp", { ...common, sequences: [merged] }],
        ["resume", { ...common, nodeId: pick(["me", "heir"]) }],
      ];
      const stuck = enrollment.fenced || enrollment.membership === forced;
      const [method, request] = pick(chance(stuck ? 0.3 : 0.03) ? upheavals : statements);
      // Mostly one that the node holds. A higher one may fence it for good.
      const receipt = {
        nodeId: enrollment.nodeId,
        sequence: "events",
        slot: worker,
        mark: chance(0.02) ? mark + 1n : mark,
        instance: pick([...instances, "a copy"]),
        atMs: nowMs - between(0, 30_000),
      };
      const expectation = { instance: anInstance(), receipts: { [receipt.nodeId]: receipt } };
      const asServer = method in nodes[1].expecting({}) && chance(0.7);
      const [expected, actual] = await Promise.all(
        nodes.map((node) => (asServer ? node.expecting(expectation) : node)[method](request)),
      );
      expect(normal(actual), `${turn} ${method}`).toEqual(normal(expected));
      if (method === "restart") instances.push(expected);
    }
    const all = { after: "", limit: 10 };
    expect(await nodes[1].readSequences(all)).toEqual(nodes[0].readSequences(all));
    expect(normal(await nodes[1].describe())).toEqual(normal(nodes[0].describe()));
  },
);
