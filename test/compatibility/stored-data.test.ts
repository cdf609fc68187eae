// The second promise: what a release stored opens whole. test/release/ has directories and dumps too.
import { beforeAll, describe, expect, test } from "vitest";
import { times } from "../support/fleet.js";
import { Postgres } from "../support/postgres.js";
import { dbFlags } from "../support/ticketd.js";
import { Build, current } from "./build.js";
import { PREVIOUS, RELEASES } from "./releases.js";
import { expectWhole, fill } from "./stored.js";

let postgres;
beforeAll(async () => void (postgres = await Postgres.create()));

describe.each(RELEASES)("what release $version stored", (release) => {
  const released = Build.of(release);

  test("its nodes open whole after migrate, with the membership that it left", async () => {
    const [a, b, c] = await times(3, () => postgres.createDatabase());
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

  test.skipIf(release === PREVIOUS)(
    "its servers are refused after migrate, and its clients served",
    async () => {
      const db = ["--db", await postgres.createDatabase()];
      await released.mustRun("init", ...db);
      const running = released.connect(await released.startServer("serve", ...db));
      for (const name of ["used", "unused"])
        await running.admin.createSequence({ name, autoIncrement: {} });
      const used = await running.next("used");
      await current.mustRun("migrate", ...db);

      await expect(running.next("unused", { timeoutMs: 1500 })).rejects.toThrow();
      await expect(released.startServer("serve", ...db)).rejects.toThrow("Upgrade ticketd");
      const client = released.connect(await current.startServer("serve", ...db));
      expect(await client.next("unused")).toBe(1n);
      expect(await client.next("used")).toBeGreaterThan(used);
    },
  );
});
