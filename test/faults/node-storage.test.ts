// A node that answers, while its disk, its standby, its vacuum or its pooler lets it down.
import { spawnSync } from "node:child_process";
import { appendFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { connect, Fleet, PATIENT, times } from "../support/fleet.js";
import { startPgBouncer } from "../support/pgbouncer.js";
import { openClient, ownedDirectory, Postgres, sql } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { defer, until } from "../support/resources.js";
import { ticketd } from "../support/ticketd.js";

/** A database on a small disk of its own, apart from the WAL. Gives the file that can fill that. */
async function onSmallDisk(postgres, { skip }) {
  const disk = ownedDirectory();
  const { uid, gid } = statSync(disk);
  const options = `size=24m,uid=${uid},gid=${gid},mode=700`;
  if (spawnSync("mount", ["-t", "tmpfs", "-o", options, "tmpfs", disk]).status !== 0)
    skip("this user may not mount a tmpfs");
  defer(() => spawnSync("umount", ["-l", disk]));
  await sql(postgres.adminUrl, `CREATE TABLESPACE small LOCATION '${disk}'`);
  await sql(postgres.adminUrl, "CREATE DATABASE small OWNER ticketd TABLESPACE small");
  return { url: postgres.urlOf("small"), filler: join(disk, "filler") };
}

async function statusOf({ address }) {
  return (await ticketd(["status", "--server", address])).stdout;
}

describe.skipIf(!programs.postgres)("a node", () => {
  test("whose disk is full shows so in check and on every server, until there is room", async (context) => {
    const postgres = await Postgres.create();
    const { url, filler } = await onSmallDisk(postgres, context);
    const fleet = new Fleet();
    await fleet.setUrls([url, postgres.url, await postgres.createDatabase()]);
    await fleet.command("init");
    const [busy, idle] = await times(2, () => fleet.addServer());
    const client = connect(busy, PATIENT);
    await client.admin.createSequence({ name: "invoices", gapless: {} });
    let keys = 0;
    const assign = () => times(50, () => client.assign("invoices", { key: `key-${keys++}` }));
    await assign();

    expect(() => appendFileSync(filler, Buffer.alloc(25 * 2 ** 20))).toThrow("ENOSPC");
    await until(() => assign().then(() => postgres.log.includes("No space left")));
    const isTold = async (server) =>
      JSON.stringify((await connect(server).admin.getStatus()).warnings).includes("No space left");
    await until(async () => (await isTold(busy)) && isTold(idle), 10_000);
    // Small writes still succeed, and must not end the warning.
    for (const waitMs of [0, 3000, 3000]) {
      await sleep(waitMs);
      expect([await isTold(busy), await isTold(idle)]).toEqual([true, true]);
    }
    expect(await statusOf(await fleet.addServer())).toContain("No space left");
    expect(await fleet.tryCommand("check")).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("No space left"),
    });

    rmSync(filler);
    await until(async () => !(await isTold(busy)) && !(await isTold(idle)));
    expect(await fleet.command("check")).toMatch(/^ok/);
    expect((await assign()).at(-1).number).toBe(BigInt(keys));
  });

  test("whose wait for its standby is cancelled is not believed, though its role hides warnings", async () => {
    const sequences = [{ name: "tickets", ordered: {} }];
    const fleet = await Fleet.start({ nodes: 1, servers: 1, sequences });
    const [postgres] = fleet.nodes;
    await fleet.stopServers();
    await sql(postgres.adminUrl, "ALTER ROLE ticketd SET client_min_messages = error");
    const client = connect(await fleet.addServer(), { timeoutMs: 2000 });
    expect(await client.next("tickets")).toBe(1n);

    const admin = await openClient(postgres.adminUrl);
    await postgres.set("synchronous_standby_names", "gone");
    let cancelling = true;
    const canceller = (async () => {
      const cancel =
        "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
      while (cancelling) await admin.query(cancel).then(() => sleep(20));
    })();
    defer(() => ((cancelling = false), canceller));
    const why = "canceling wait for synchronous replication";
    await expect(client.next("tickets")).rejects.toThrow(why);
    expect((await fleet.tryCommand("check")).stdout).toContain(why);
    expect((await fleet.tryCommand("node", "trust", "1")).stderr).toContain(why);
  });

  test("whose vacuum a standby or a slot holds back is named by check, with a cure that works", async () => {
    const postgres = await Postgres.create({ wal_receiver_status_interval: 1 });
    const fleet = await Fleet.within([postgres]);
    const onStandby = async (standby, statement) =>
      (await openClient(standby.adminUrl)).query(statement);
    let mark = 0;
    const churn = () =>
      sql(
        fleet.urls[0],
        `DO $$ BEGIN FOR mark IN ${mark + 1}..${(mark += 1500)} LOOP
          PERFORM set_config('synchronous_commit', 'off', true), ticketd.raise_mark('orders', 1, mark); COMMIT;
        END LOOP; END $$`,
      );
    const findings = async () => (await fleet.tryCommand("check")).stdout;
    const holdBack = async (...flags) => {
      const standby = await postgres.copy("-R", ...flags);
      await onStandby(standby, "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
      await standby.set("hot_standby_feedback", "on");
      const held = `SELECT FROM pg_stat_replication WHERE backend_xmin IS NOT NULL
        UNION SELECT FROM pg_replication_slots WHERE xmin IS NOT NULL`;
      await until(async () => (await sql(postgres.adminUrl, held)).length);
      await churn();
      return standby;
    };

    const standby = await holdBack();
    await expect.poll(findings, { timeout: 15_000 }).toContain("hot_standby_feedback");
    await standby.stop();
    expect(await findings()).toMatch(/^ok/);

    await (await holdBack("--create-slot", "--slot", "forgotten")).stop();
    const [, cure] = await until(async () => /`(SELECT .*forgotten.*?)`/.exec(await findings()));
    await sql(postgres.adminUrl, cure);
    expect(await findings()).toMatch(/^ok/);
  });

  test.skipIf(!programs.pgbouncer)(
    "behind a PgBouncer that waits after a restart is refused with the setting to change",
    async () => {
      const postgres = await Postgres.create();
      const fleet = new Fleet();
      await fleet.setUrls([postgres.urlOf("ids", await startPgBouncer(postgres))]);
      await fleet.command("init");
      const client = connect(await fleet.addServer(), { timeoutMs: 5000 });
      await client.admin.createSequence({ name: "tickets", ordered: {} });
      await client.next("tickets");
      await postgres.stop();
      await expect(client.next("tickets")).rejects.toThrow();
      await postgres.start();
      await expect(client.next("tickets")).rejects.toThrow("server_login_retry = 1");
    },
  );
});
