// A server of schema 1 takes any unknown strategy for auto-increment, and ignores unknown fields.
// So the nodes must keep it from every sequence that it would misread, and from no other.
import { beforeAll, describe, expect, test } from "vitest";
import { DatingPeriod } from "../../proto/index.js";
import { times } from "../support/fleet.js";
import { Ledger } from "../support/ledger.js";
import { Postgres } from "../support/postgres.js";
import { until } from "../support/resources.js";
import { dbFlags } from "../support/ticketd.js";
import { Build, current } from "./build.js";
import { RELEASES } from "./releases.js";

const TICK = { seconds: 0n, nanos: 10_000_000 };
const SHORT_WINDOW = { seconds: 2n, nanos: 0 };
const NEW_DEFINITIONS = {
  sonyflake: {
    snowflake: {
      epoch: new Date("2014-09-01"),
      bits: { time: 39, datacenter: 0, worker: 16, counter: 8 },
      tick: TICK,
      counterFirst: true,
    },
  },
  tick: { snowflake: { tick: TICK } },
  "counter-first": { snowflake: { counterFirst: true } },
  ordered: { ordered: {} },
  dated: { ordered: { dated: { period: DatingPeriod.DATING_PERIOD_DAY } } },
  headroom: { autoIncrement: { headroom: 1_000_000n } },
};
const CHANGES = [
  { name: "new-max", autoIncrement: { max: 2n ** 40n }, change: { max: 2n ** 41n } },
  { name: "new-headroom", autoIncrement: {}, change: { headroom: 10n ** 9n } },
  { name: "new-workers", snowflake: { maxWindow: SHORT_WINDOW }, change: { workers: "512-1023" } },
  { name: "retired", autoIncrement: {}, change: { retired: true } },
];

/** The IDs, or the reason why the server refused. A slow answer is no refusal. */
const attempt = (client, name, count = 1) =>
  client.nextBatch(name, count).catch((error) => {
    if (error.reason === "TIMEOUT") throw error;
    return error.reason;
  });
const REFUSED = expect.any(String);

describe.each(RELEASES.filter(({ schema }) => schema === 1))(
  "a server of release $version",
  (release) => {
    const released = Build.of(release);
    let nodes, serve, old, oldClient, newClient;

    beforeAll(async () => {
      nodes = await times(2, () => Postgres.create());
      const db = dbFlags(nodes.map(({ url }) => url));
      serve = ["serve", ...db, "--reserve-ahead", "1s"];
      await released.mustRun("init", ...db);
      old = await released.startServer(...serve);
      oldClient = released.connect(old);
      await current.mustRun("migrate", ...db);
      newClient = current.connect(await current.startServer(...serve));
      await newClient.admin.createSequence({ name: "orders", autoIncrement: {} });
      await newClient.admin.createSequence({ name: "events", snowflake: {} });
    });

    async function expectOthersServed(client) {
      for (const name of ["default", "orders", "events"]) {
        // More than a reserve of one second holds by now.
        expect(await client.nextBatch(name, 100_000), name).toHaveLength(100_000);
      }
      // Each of these goes through every sequence that the server knows of.
      expect((await client.admin.getStatus()).ready).toBe(true);
      expect((await old.http("/metrics")).status).toBe(200);
      expect((await client.admin.listSequences()).map(({ name }) => name)).toContain("orders");
    }

    test("gives no ID of a new strategy, layout or setting, and serves the others", async () => {
      const names = Object.keys(NEW_DEFINITIONS);
      for (const name of names)
        await newClient.admin.createSequence({ name, ...NEW_DEFINITIONS[name] });
      const attemptAll = () => Promise.all(names.map((name) => attempt(oldClient, name)));

      expect(await attemptAll()).toEqual(names.map(() => REFUSED));
      for (const name of names) expect(await newClient.next(name)).toBeGreaterThan(0n);
      expect(await attemptAll()).toEqual(names.map(() => REFUSED));
      await expectOthersServed(oldClient);
    });

    test("gives no more than its reserve of a sequence whose settings have changed", async () => {
      const ledgers = new Map(CHANGES.map(({ name }) => [name, new Ledger()]));
      for (const { change, ...definition } of CHANGES) {
        const { name } = definition;
        await oldClient.admin.createSequence(definition);
        ledgers.get(name).add(await oldClient.nextBatch(name, 100));
        await newClient.admin.updateSequence(name, change);
      }
      const restarted = released.connect(await released.startServer(...serve));

      for (const [name, ledger] of ledgers) {
        expect(await attempt(restarted, name), name).toEqual(REFUSED);
        await until(async () => {
          const outcome = await attempt(oldClient, name, 1000);
          return typeof outcome === "string" || ledger.add(outcome);
        });
        if (name === "retired") await newClient.admin.updateSequence(name, { retired: false });
        ledger.add(await until(() => newClient.nextBatch(name, 1000)));
        expect(await attempt(oldClient, name, 1000), name).toEqual(REFUSED);
        expect(ledger.repeats(), name).toBe(0);
      }
      await expectOthersServed(oldClient);
      await expectOthersServed(restarted);
    });

    test("cannot redefine an ordered sequence, and follows other advances after one of it", async () => {
      await newClient.admin.createSequence({ name: "invoices", ordered: {} });
      await expect(
        oldClient.admin.createSequence({ name: "invoices", autoIncrement: {} }),
      ).rejects.toThrow();
      await newClient.admin.advanceSequence("invoices", 5000n);
      expect(await newClient.next("invoices")).toBeGreaterThan(5000n);
      expect(await attempt(oldClient, "invoices")).toEqual(REFUSED);

      await oldClient.next("orders");
      await newClient.admin.advanceSequence("orders", 10n ** 10n);
      await until(async () => (await oldClient.next("orders")) > 10n ** 10n);
      await expectOthersServed(oldClient);
    });

    // They would copy a node without its settings, and change its seats without levelling the marks.
    test("comes with commands that refuse to change migrated nodes", async () => {
      const [a, b] = nodes.map(({ url }) => url);
      const empty = await nodes[0].createDatabase();
      const before = await current.json("node", "list", ...dbFlags([a, b]));
      for (const args of [
        ["add", empty, ...dbFlags([a, b])],
        ["remove", "2", ...dbFlags([a, b])],
        ["remove", "2", "--force", "--db", a],
        ["recover", `2=${empty}`, "--db", a],
      ]) {
        expect(await released.run("node", ...args), args[0]).toMatchObject({
          code: 1,
          stderr: expect.stringMatching(/schema|release/),
        });
      }
      expect(await current.json("node", "list", ...dbFlags([a, b]))).toEqual(before);
    });

    test("still sends a node the marks that it missed, when one is of a changed sequence", async () => {
      const names = ["changed", "unchanged"];
      for (const name of names) await oldClient.admin.createSequence({ name, autoIncrement: {} });
      await nodes[1].stop();
      const drawn = await Promise.all(names.map((name) => oldClient.next(name)));
      old.signal("SIGSTOP");
      await nodes[1].start();
      await until(() => newClient.admin.updateSequence("changed", { headroom: 10n ** 9n }));
      old.signal("SIGCONT");

      const alone = current.connect(await current.startServer("serve", "--db", nodes[1].url));
      await until(async () => (await alone.admin.getSequence("unchanged")).highestMark >= drawn[1]);
      const { highestMark } = await alone.admin.getSequence("changed");
      expect(highestMark).toBeGreaterThanOrEqual(drawn[0]);
    });
  },
);
