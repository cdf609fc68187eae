// Three server processes on two Postgres processes, while either kind fails.
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, describe, expect, test } from "vitest";
import { decodeSnowflake } from "../../client/codec/index.js";
import { connect, Fleet } from "../support/fleet.js";
import { stubsOf } from "../support/in-process.js";
import { isIncreasing, Ledger } from "../support/ledger.js";
import { programs } from "../support/programs.js";
import { defer, until } from "../support/resources.js";

const SEQUENCES = ["default", "orders"];

describe.skipIf(!programs.postgres)("a fleet", () => {
  let fleet;
  // Short reserves, so that every fault meets reservations in flight.
  beforeAll(async () => void (fleet = await Fleet.start({ args: ["--reserve-ahead", "2s"] })));

  /** Draws from each server by itself, with no failover, while `faults` runs and up to `total`. */
  async function drawDuring(total, faults) {
    const ledgers = { default: new Ledger(), orders: new Ledger() };
    const wrong = [];
    let over = false;
    const caller = async (server, sequence) => {
      const client = connect(server, { timeoutMs: 30_000 });
      const ledger = ledgers[sequence];
      let [life, last] = [server.running, 0n];
      while (!over || ledger.count < total) {
        const [calledMs, { running }] = [Date.now(), server];
        const wasLive = running.stderr.includes("listening");
        const ids = await client.nextBatch(sequence, 10_000).catch((error) => {
          if (wasLive && !running.child.killed) wrong.push(error.message);
        });
        await sleep(over ? 0 : 25);
        if (!ids) continue;
        if (life !== server.running) [life, last] = [server.running, 0n];
        if (!isIncreasing(ids, last)) wrong.push(`${sequence} went down`);
        last = running === life ? ids.at(-1) : 0n;
        ledger.add(ids);
        if (sequence === "orders") continue;
        const [from, to] = [ids[0], ids.at(-1)].map((id) => +decodeSnowflake(id).time);
        if (from < calledMs - 5 || to > Date.now() + 1000)
          wrong.push(`time ${from} at ${calledMs}`);
      }
    };
    const callers = fleet.servers.flatMap((server) =>
      SEQUENCES.map((name) => caller(server, name)),
    );
    await faults().finally(() => (over = true));
    await Promise.all(callers);
    expect(wrong.slice(0, 3)).toEqual([]);
    expect(SEQUENCES.map((name) => ledgers[name].repeats())).toEqual([0, 0]);
    expect(
      new Set(
        ledgers.orders
          .sorted()
          .filter((_, at) => at % 997 === 0)
          .map((id) => id % 2n),
      ).size,
    ).toBe(2);
  }

  /** An unconfirmed node would grant nothing once its peer is stopped. */
  const nodesUp = (count) =>
    until(async () => {
      const counts = await Promise.all(fleet.servers.map((s) => s.metric("ticketd_node_up")));
      const unconfirmed = await fleet.servers[0].metric("ticketd_node_unconfirmed");
      return counts.every((up) => up === count) && unconfirmed === 0;
    });

  test("gives ten million IDs of each strategy, in order and never twice", () =>
    drawDuring(10_000_000, () => sleep(4000)));

  test(
    "does the same while servers are killed, and each node is crashed and frozen",
    () =>
      drawDuring(10_000_000, async () => {
        for (const [at, node] of fleet.nodes.entries()) {
          await node.stop("immediate");
          await Promise.all([fleet.servers[at].restart(), sleep(2500)]);
          await node.start();
          await nodesUp(2);
          node.freeze();
          await Promise.all([fleet.servers[2].restart(), sleep(3500)]);
          node.thaw();
          await nodesUp(2);
        }
      }),
    240_000,
  );

  test("with a node down, says which changes need it", async () => {
    await fleet.revive();
    fleet.nodes[1].freeze();
    defer(() => fleet.nodes[1].thaw());
    const creation = fleet.client.admin.createSequence({ name: "new", autoIncrement: {} });
    await expect(creation).rejects.toMatchObject({ code: 9, reason: "NODE_REQUIRED" });
  });
});

test.skipIf(!programs.postgres)(
  "with every node down, serves its reserve, then refuses, then resumes",
  async () => {
    const fleet = await Fleet.start({ servers: 1, args: ["--reserve-ahead", "6s"] });
    const [server] = fleet.servers;
    const { call } = stubsOf(server);
    const ledger = new Ledger();
    const draw = async (sequence) => {
      const { ids = [], ...error } = await call("nextBatch", { sequence, count: 10 });
      ledger.add(ids);
      return error.code && error;
    };
    for (const sequence of SEQUENCES) await draw(sequence);
    await Promise.all(fleet.nodes.map((node) => node.stop("immediate")));
    for (const sequence of SEQUENCES) expect(await draw(sequence)).toBeUndefined();
    expect((await server.http("/readyz")).status).toBe(200);

    const unavailable = { code: 14, reason: "NO_NODE" };
    for (const sequence of SEQUENCES)
      expect(await until(() => draw(sequence))).toMatchObject(unavailable);
    expect(await draw("unknown")).toMatchObject(unavailable);
    expect([(await server.http("/readyz")).status, (await server.http("/livez")).status]).toEqual([
      503, 200,
    ]);
    const late = await fleet.addServer();

    await fleet.nodes[1].start();
    for (const sequence of SEQUENCES) await until(async () => !(await draw(sequence)));
    ledger.add(await until(() => connect(late).nextBatch("orders", 10)));
    expect(ledger.repeats()).toBe(0);
  },
);
