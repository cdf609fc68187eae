// Settings are changed through one server, and another, which kept running, must follow.
import { beforeAll, describe, expect, test } from "vitest";
import { checkCluster } from "../../server/core/commands/check.js";
import { describeProblem } from "../../server/core/protocol/problem.js";
import { connect, Fleet } from "../support/fleet.js";
import { databasesOf, QUIET, recordingLog, serve } from "../support/in-process.js";
import { isIncreasing } from "../support/ledger.js";
import { FLAWLESS, Load } from "../support/load.js";
import { Postgres } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { until } from "../support/resources.js";

const FOLLOW_MS = 10_000;
const INT32 = 2n ** 31n - 1n;

describe.skipIf(!programs.postgres)("on two running servers", () => {
  const log = recordingLog();
  let db, servers, clients, admin, other;
  beforeAll(async () => {
    const postgres = await Postgres.create();
    db = (await Fleet.within([postgres, postgres], { sequences: [] })).urls;
    servers = await Promise.all([serve({ db, httpListen: 0 }), serve({ db, httpListen: 0, log })]);
    clients = servers.map((server) => connect(server));
    [{ admin }, other] = clients;
  });

  const reasonOf = (call) =>
    call.then(
      () => undefined,
      ({ reason }) => reason,
    );
  const problems = async () =>
    (await checkCluster(databasesOf(db), QUIET.runtime)).problems.map(describeProblem).join();
  const drain = async (client, name) => {
    const ids = [];
    while (!(await reasonOf(client.next(name).then((id) => ids.push(id)))));
    await expect(client.next(name)).rejects.toMatchObject({ reason: "SEQUENCE_EXHAUSTED" });
    return ids;
  };

  test.each(["autoIncrement", "ordered"])(
    "an exhausted int32 sequence (%s) serves again after its max rises",
    async (strategy) => {
      const name = `int32-${strategy.toLowerCase()}`;
      const original = { name, [strategy]: { start: INT32 - 50n, max: INT32 } };
      await admin.createSequence(original);
      const load = new Load(other, { sequences: ["default"], pauseMs: 20 });
      const ids = [...(await drain(clients[0], name)), ...(await drain(other, name))];
      expect(await problems()).toContain(name);

      await admin.updateSequence(name, { max: 2n ** 53n });
      const fresh = await Promise.all(clients.map((c) => until(() => c.next(name), FOLLOW_MS)));
      expect(new Set([...ids, ...fresh]).size).toBe(ids.length + 2);
      expect((await other.nextBatch(name, 100)).at(-1)).toBeGreaterThan(INT32);
      expect(await problems()).not.toContain(name);
      expect(await load.stop()).toEqual(FLAWLESS);

      await expect(admin.updateSequence(name, { max: INT32 })).rejects.toThrow(/only rises/);
      expect(await other.admin.createSequence(original)).toMatchObject({
        created: false,
        sequence: { revision: 1, [strategy]: { max: 2n ** 53n } },
      });
      const third = { name, [strategy]: { start: INT32 - 50n, max: 2n ** 40n } };
      await expect(admin.createSequence(third)).rejects.toThrow(/ticketd sequence update/);
    },
  );

  test("a retired sequence refuses calls, leaves check and the metrics, and comes back above its marks", async () => {
    const name = "abandoned";
    await admin.createSequence({ name, autoIncrement: { max: 1_000_000n } });
    await admin.advanceSequence(name, 950_000n, { confirmJump: true });
    await Promise.all(clients.map((client) => client.next(name)));
    const gauges = async () => {
      const pages = servers.map(async (s) =>
        (await fetch(`http://${s.httpAddress}/metrics`)).text(),
      );
      return (await Promise.all(pages)).join().match(/^ticketd_\w+_ratio\{.*"abandoned"/gm) ?? [];
    };
    expect(await problems()).toContain(name);
    expect(await gauges()).not.toEqual([]);

    await admin.updateSequence(name, { retired: true });
    for (const client of clients) {
      await until(
        async () => (await reasonOf(client.next(name))) === "SEQUENCE_RETIRED",
        FOLLOW_MS,
      );
      expect(JSON.stringify((await client.admin.getStatus()).warnings)).not.toContain(name);
    }
    expect(await problems()).not.toContain(name);
    expect(await gauges()).toEqual([]);

    const { highestMark } = await admin.getSequence(name);
    await admin.updateSequence(name, { retired: false });
    for (const client of clients) {
      expect(await until(() => client.next(name), FOLLOW_MS)).toBeGreaterThan(highestMark);
    }
  });

  test("a server gives up a worker number that an update takes away, and logs each that it takes", async () => {
    const name = "events";
    await admin.createSequence({ name, snowflake: { workers: "0-3" } });
    const load = new Load(other, { sequences: [name], pauseMs: 20 });
    const workerNumber = async () => Number(((await other.next(name)) >> 12n) & 1023n);
    const first = await workerNumber();
    await admin.updateSequence(name, { workers: "100-103" });
    await until(async () => (await workerNumber()) >= 100, FOLLOW_MS);
    const second = await workerNumber();
    expect(await load.stop()).toEqual(FLAWLESS);
    expect(
      log.lines.filter((l) => l.sequence === name && l.msg === "took a worker number"),
    ).toMatchObject([
      { workerNumber: first, datacenter: 0, worker: first },
      { workerNumber: second, datacenter: 3, worker: second - 96 },
    ]);
  });

  test("a larger headroom raises the ceiling, and a smaller one says that it never falls", async () => {
    const name = "tight";
    const created = await admin.createSequence({ name, autoIncrement: { headroom: 1000n } });
    expect(created.sequence.ceiling).toBe(1000n);
    const { sequence } = await admin.updateSequence(name, { headroom: 1_000_000n });
    expect(sequence).toMatchObject({ ceiling: 1_000_000n, effectiveHeadroom: 1_000_000n });
    expect(await admin.updateSequence(name, { headroom: 500n })).toMatchObject({
      sequence: { ceiling: 1_000_000n, effectiveHeadroom: 500n },
      notes: [expect.stringMatching(/ceiling/)],
    });
    expect(isIncreasing(await other.nextBatch(name, 2000))).toBe(true);
  });

  test("an epoch in seconds is refused, and an epoch of 0 is not", async () => {
    const create = (name, ms) =>
      admin.createSequence({
        name,
        snowflake: {
          epoch: new Date(ms),
          bits: { time: 47, datacenter: 0, worker: 6, counter: 10 },
        },
      });
    await expect(create("seconds", 1420070400)).rejects.toThrow(/seconds, give 1420070400000/);
    await expect(admin.getSequence("seconds")).rejects.toMatchObject({
      reason: "UNKNOWN_SEQUENCE",
    });
    expect(await create("zero", 0)).toMatchObject({ created: true });
  });

  test("a Sonyflake sequence gives IDs in Sonyflake's bits, from both servers", async () => {
    const [name, epochMs] = ["sony", Date.UTC(2014, 8, 1)];
    const bits = { time: 39, datacenter: 0, worker: 16, counter: 8 };
    const tick = { seconds: 0n, nanos: 10_000_000 };
    await admin.createSequence({
      name,
      snowflake: { epoch: new Date(epochMs), bits, tick, counterFirst: true, workers: "258-259" },
    });
    const beforeMs = Date.now();
    const batches = await Promise.all(clients.map((client) => client.nextBatch(name, 1000)));
    const afterMs = Date.now();
    expect(batches.map((ids) => isIncreasing(ids))).toEqual([true, true]);
    const machines = batches.map((ids) => [...new Set(ids.map((id) => id & 0xffffn))]);
    expect(machines.flat().sort()).toEqual([258n, 259n]);
    for (const id of [batches[0][0], batches[1][999]]) {
      const timeMs = epochMs + 10 * Number(id >> 24n);
      expect(timeMs > beforeMs - 1000 && timeMs < afterMs + 1000).toBe(true);
      expect(await other.decode(name, id)).toMatchObject({
        time: new Date(timeMs),
        worker: Number(id & 0xffffn),
        counter: Number((id >> 16n) & 255n),
      });
    }
  });
});
