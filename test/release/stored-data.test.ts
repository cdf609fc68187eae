// What each release stored in an embedded directory or in a dump opens whole.
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { Build, current } from "../compatibility/build.js";
import { RELEASES } from "../compatibility/releases.js";
import { expectWhole, fill } from "../compatibility/stored.js";
import { times } from "../support/fleet.js";
import { Postgres } from "../support/postgres.js";
import { tempDirectory } from "../support/resources.js";
import { dbFlags } from "../support/ticketd.js";

describe.each(RELEASES)("what release $version stored", (release) => {
  const released = Build.of(release);

  test("its embedded directory opens whole, with no command", async () => {
    const dev = ["dev", "--data-dir", join(tempDirectory(), "data")];
    const stored = await fill(release, await released.startServer(...dev));
    await expectWhole(await current.startServer(...dev), stored);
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
      // A ledger stays closed until its application's table has been imported.
      const sequences = stored.sequences.map((s) => (s.gapless ? { ...s, closed: true } : s));
      await expectWhole(server, {
        ...stored,
        sequences,
        ids: { orders, small, huge },
        numbers: [],
      });
      expect(await current.connect(server).next("orders")).toBeGreaterThan(highest);
    });
  });
});
