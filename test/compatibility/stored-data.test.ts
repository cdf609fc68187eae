// The second promise: what a release stored opens whole.
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { DatingPeriod } from "../../proto/index.js";
import { times } from "../support/fleet.js";
import { Postgres } from "../support/postgres.js";
import { tempDirectory } from "../support/resources.js";
import { dbFlags } from "../support/ticketd.js";
import { Build, current } from "./build.js";
import { RELEASES } from "./releases.js";

const DEFINITIONS = [
  { name: "orders", autoIncrement: { start: 1000n } },
  { name: "small", autoIncrement: { max: 2n ** 31n - 1n } },
  // Above 2^53, where a trip through JSON numbers would lose digits.
  { name: "huge", autoIncrement: { start: 2n ** 62n + 1n } },
  { name: "advanced", autoIncrement: {} },
  {
    name: "events",
    snowflake: {
      epoch: new Date("2015-01-01"),
      bits: { time: 41, datacenter: 0, worker: 5, counter: 7 },
      workers: "0-11,20-31",
      maxWindow: { seconds: 90n, nanos: 0 },
    },
  },
];
/** What schema 2 added. */
const LATER_DEFINITIONS = [
  { name: "tickets", ordered: { start: 100n } },
  {
    name: "yearly",
    ordered: { dated: { period: DatingPeriod.DATING_PERIOD_YEAR, zone: "Japan" } },
  },
  { name: "coarse", snowflake: { tick: { seconds: 0n, nanos: 10_000_000 }, counterFirst: true } },
  { name: "changed", autoIncrement: { max: 2n ** 40n, headroom: 10n ** 6n } },
  { name: "retired", autoIncrement: {} },
];
const UNUSED = ["advanced", "retired"];
const FLOOR = 5_000_000n;

const listOn = ({ admin }, { schema }) =>
  admin.listSequences(schema >= 2 ? { includeRetired: true } : {});

/** Creates and uses sequences, then kills the server. Gives what a later one must agree with. */
async function fill(release, server) {
  const released = Build.of(release);
  const definitions = [...DEFINITIONS, ...(release.schema >= 2 ? LATER_DEFINITIONS : [])];
  const client = released.connect(server);
  for (const definition of definitions) await client.admin.createSequence(definition);
  if (release.schema >= 2) {
    await client.admin.updateSequence("changed", { max: 2n ** 41n, headroom: 10n ** 7n });
    await client.admin.updateSequence("retired", { retired: true });
  }
  // Never drawn from, so that only its floor remembers.
  await client.admin.advanceSequence("advanced", FLOOR);
  const ids = {};
  for (const { name } of [{ name: "default" }, ...definitions])
    if (!UNUSED.includes(name)) ids[name] = await client.nextBatch(name, 2000);
  const sequences = await listOn(client, release);
  const { clusterId } = await client.admin.getStatus();
  await server.kill();
  return { release, definitions, ids, sequences, clusterId };
}

async function expectWhole(server, stored) {
  const client = current.connect(server);
  expect((await client.admin.getStatus()).clusterId).toBe(stored.clusterId);
  const sequences = await listOn(client, stored.release);
  // A reservation may have been under way when they were listed, so marks may have risen since.
  const atLeast = (least) => expect.toSatisfy((value) => value >= least);
  expect(sequences).toMatchObject(
    stored.sequences.map((sequence) => ({
      ...sequence,
      highestMark: atLeast(sequence.highestMark),
      ceiling: atLeast(sequence.ceiling),
      // By default it is a share of what is left above the mark.
      ...(sequence.effectiveHeadroom && { effectiveHeadroom: atLeast(1n) }),
    })),
  );
  for (const definition of stored.definitions.filter(({ name }) => name !== "retired")) {
    expect(await client.admin.createSequence(definition)).toMatchObject({ created: false });
  }
  for (const [name, before] of Object.entries(stored.ids)) {
    const after = await client.nextBatch(name, 2000);
    expect(new Set([...before, ...after]).size, name).toBe(4000);
  }
  expect(await client.next("advanced")).toBeGreaterThan(FLOOR);
}

describe.each(RELEASES)("what release $version stored", (release) => {
  const released = Build.of(release);

  test("its embedded directory opens whole, with no command", async () => {
    const dev = ["dev", "--data-dir", join(tempDirectory(), "data")];
    const stored = await fill(release, await released.startServer(...dev));
    await expectWhole(await current.startServer(...dev), stored);
  });

  test("its nodes open whole after migrate, with the membership that it left", async () => {
    const [a, b, c] = (await times(3, () => Postgres.create())).map(({ url }) => url);
    await released.mustRun("init", ...dbFlags([a, b]));
    await released.mustRun("node", "add", c, ...dbFlags([a, b]));
    const stored = await fill(release, await released.startServer("serve", ...dbFlags([a, b, c])));
    await released.mustRun("node", "remove", "2", ...dbFlags([a, b, c]));
    const db = dbFlags([a, c]);
    const nodes = await released.json("node", "list", ...db);

    const unmigrated = await current.run("check", ...db);
    expect(unmigrated).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("ticketd migrate"),
    });
    await current.mustRun("migrate", ...db);
    expect(await current.json("node", "list", ...db)).toMatchObject(nodes);
    expect(await current.json("check", ...db)).toMatchObject({ ok: true });
    await expectWhole(await current.startServer("serve", ...db), stored);
  });

  describe("its dump", () => {
    async function dumpedCluster() {
      const nodes = await times(2, () => Postgres.create());
      const db = dbFlags(nodes.map(({ url }) => url));
      await released.mustRun("init", ...db);
      const server = await released.startServer("serve", ...db);
      const stored = await fill(release, server);
      const dumps = await Promise.all(nodes.map((node) => node.dump()));
      // What is drawn now is in no dump.
      const client = released.connect(await server.start());
      const later = await client.nextBatch("orders", 50_000);
      await server.kill();
      await current.mustRun("migrate", ...db);
      return { nodes, db, stored, dumps, highest: later.at(-1) };
    }

    test("is recovered beside a migrated survivor", async () => {
      const { nodes, db, stored, dumps, highest } = await dumpedCluster();
      await nodes[1].restore(dumps[1]);
      expect((await current.run("check", ...db)).code).toBe(1);

      await current.mustRun("node", "recover", `2=${nodes[1].url}`, "--db", nodes[0].url);
      const server = await current.startServer("serve", ...db);
      await expectWhole(server, stored);
      await nodes[0].stop();
      expect(await current.connect(await server.restart()).next("orders")).toBeGreaterThan(highest);
    });

    test("is recovered with no survivor, into its own place and an empty database", async () => {
      const { nodes, stored, dumps, highest } = await dumpedCluster();
      await nodes[0].restore(dumps[0]);
      await nodes[1].restore("");

      const [a, b] = nodes.map(({ url }) => url);
      const ordered = stored.definitions.filter(({ ordered }) => ordered).map(({ name }) => name);
      const past = ordered.flatMap((name) => ["--past", `${name}=${stored.ids[name].at(-1)}`]);
      await current.mustRun("node", "recover", `1=${a}`, `2=${b}`, "--keep-cluster-id", ...past);
      const server = await current.startServer("serve", ...dbFlags([a, b]));
      // Every worker number stays closed for minutes, so the Snowflake sequences are not drawn.
      const { orders, small, huge } = stored.ids;
      await expectWhole(server, { ...stored, ids: { orders, small, huge } });
      expect(await current.connect(server).next("orders")).toBeGreaterThan(highest);
    });
  });
});
