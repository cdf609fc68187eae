// `ticketd feed`, as the owner of a table who is no superuser.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { feed, feedEveryKind, insert, SMALL } from "../support/fed.js";
import { Fleet } from "../support/fleet.js";
import { openClient, PASSWORD, Postgres, sql } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { freePort, mustRun, tempDirectory } from "../support/resources.js";
import { NO_TOKEN, ticketd } from "../support/ticketd.js";

describe.skipIf(!programs.postgres)("feed", () => {
  let host, server, admin;
  let made = 0;
  beforeAll(async () => {
    host = await Postgres.create();
    server = await (await Fleet.within([host, host], { sequences: [SMALL] })).serve();
    admin = server.client.admin;
  });

  /** A new table, and a new sequence of the same name. */
  async function table(column = "bigserial", options = {}, url = host.url) {
    const name = `t${++made}`;
    await admin.createSequence({ name, autoIncrement: options });
    await sql(url, `CREATE TABLE ${name} (id ${column})`);
    const run = (...args) => feed(server, url, `${name}=${name}.id`, "--count", "100", ...args);
    const state = () =>
      sql(
        url,
        `SELECT s::text, obj_description(seqrelid), last_value FROM pg_sequence s, ${name}_id_seq WHERE seqrelid = '${name}_id_seq'::regclass`,
      );
    return {
      name,
      run,
      state,
      seq: `${name}_id_seq`,
      insert: (count) => insert(url, name, count),
      /** It takes no lease, and changes nothing. Resolves to the message. */
      async refused(pattern) {
        const seen = async () => [await state(), (await admin.getSequence(name)).highestMark];
        const before = await seen();
        const { code, stderr, row } = await run();
        expect([code, row.action, stderr]).toEqual([1, "failed", expect.stringMatching(pattern)]);
        expect(await seen()).toEqual(before);
        return stderr;
      },
      /** Runs the `sequence advance` of a refusal as it was printed. */
      async cure(message) {
        const words = /`ticketd (sequence advance .*?)`/.exec(message)[1].split(" ");
        expect((await ticketd([...words, "--server", server.address])).code).toBe(0);
        const { row } = await run();
        expect(row.action).toBe("fed");
        return BigInt(row.first);
      },
    };
  }

  test("feeds every kind of column", async () =>
    feedEveryKind(server, await host.createDatabase()));

  test("leases 100 million IDs, or as many as a node grants, and then changes nothing", async () => {
    await sql(host.url, "CREATE TABLE wide (id bigserial); CREATE TABLE narrow (id serial)");
    await sql(host.url, "COMMENT ON SEQUENCE wide_id_seq IS E'Ours.\\nIt''s \\\\ old'");
    await admin.createSequence({ name: "wide", autoIncrement: {} });
    const file = join(tempDirectory(), "shards.txt");
    writeFileSync(file, `# ours\r\n${host.url}\r\n`);
    const args = ["feed", "wide=wide.id", "small=public.narrow.id", "--server", server.address];
    const run = (...more) => ticketd([...args, ...more], { env: { TICKETD_INTO: host.url } });
    expect(await run("--check")).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("would feed"),
    });
    expect((await run("--dry-run")).code).toBe(0);
    expect((await admin.getSequence("wide")).highestMark).toBe(0n);
    const { stdout } = await ticketd([...args, "--into-file", file]);
    expect(stdout).toMatch(/wide.id +wide +\d to \d+ by \d +100,000,000 +fed: it had no range/);
    expect(stdout).toMatch(/narrow.id +small +\d+ to \d+ by \d +[12],\d{3},\d{3} +fed/);
    const comment = async () =>
      (await sql(host.url, "SELECT obj_description('wide_id_seq'::regclass) AS text"))[0].text;
    const fed = await comment();
    expect(fed).toMatch(/^Ours.\nIt's \\ old\nticketd feed: \{.*\}$/);
    expect((await run()).stdout.match(/unchanged/g)).toHaveLength(2);
    expect([(await run("--check")).code, await comment()]).toEqual([0, fed]);
  });

  test("renews when under a fifth is left, upwards, and never with less than is left", async () => {
    const t = await table();
    const { row: first } = await t.run();
    await t.insert(80);
    expect((await t.run()).row).toMatchObject({ action: "kept", left: "20" });
    await t.insert(1);
    expect(await t.run("--count", "19")).toMatchObject({
      code: 1,
      row: { action: "kept", left: "19" },
    });
    const { row, code } = await t.run();
    expect([code, row.why, BigInt(row.first) > BigInt(first.last)]).toEqual([
      0,
      "under a fifth was left",
      true,
    ]);
    expect(await t.insert()).toEqual([BigInt(row.first)]);
    expect((await t.state())[0].obj_description.split("\n")).toHaveLength(1);
  });

  test("renews a sequence that was altered, set off its step, or advanced past", async () => {
    const t = await table();
    let { row } = await t.run();
    const changes = [
      [() => sql(host.url, `ALTER SEQUENCE ${t.seq} INCREMENT 1`), /altered/],
      [() => sql(host.url, `ALTER SEQUENCE ${t.seq} NO MAXVALUE`), /altered/],
      [() => sql(host.url, `SELECT setval('${t.seq}', ${row.first} + 1)`), /off its step/],
      [() => admin.advanceSequence(t.name, BigInt(row.first)), /advanced past/],
    ];
    for (const [change, why] of changes) {
      await change();
      ({ row } = await t.run());
      expect(row).toMatchObject({ action: "fed", why: expect.stringMatching(why) });
    }
  });

  test("renews a copy, a restore and a restarted database; a copy of the schema runs out", async () => {
    const own = await Postgres.create();
    const t = await table("bigint GENERATED ALWAYS AS IDENTITY", {}, own.url);
    const { row: fed } = await t.run();
    const run = (url) => feed(server, url, `${t.name}=${t.name}.id`, "--count", "100");
    const renewed = {
      action: "fed",
      why: expect.stringContaining("restarted, restored or copied"),
    };
    await sql(own.adminUrl, "CREATE DATABASE twin TEMPLATE ids OWNER ticketd");
    expect((await run(own.urlOf("twin"))).row).toMatchObject(renewed);
    expect((await t.run()).row.action).toBe("kept");

    const blank = await own.createDatabase();
    await mustRun(own.program("psql"), [blank], {
      input: await mustRun(own.program("pg_dump"), ["-s", own.url]),
    });
    expect(await insert(blank, t.name)).toEqual([BigInt(fed.last)]);
    await expect(insert(blank, t.name)).rejects.toThrow("reached maximum value");

    await own.restore(await own.dump());
    expect((await t.run()).row).toMatchObject(renewed);
    await own.stop();
    await own.start();
    expect((await t.run()).row).toMatchObject(renewed);
    const standby = await own.replicate();
    expect((await run(standby.url)).stderr).toContain("is a standby. Feed its primary");
  });

  test("refuses a sequence that has reached ticketd's IDs, or that another one fed", async () => {
    const t = await table("bigserial", { start: 5n });
    await t.insert(5);
    await t.cure(await t.refused(/its sequence has reached 5, and ticketd may give those IDs too/));

    const other = await table();
    const { row } = await feed(server, host.url, `${t.name}=${other.name}.id`);
    const message = await other.refused(
      new RegExp(`sequence "${t.name}" of cluster .* fed it up to ${row.last}`),
    );
    expect(await other.cure(message)).toBeGreaterThan(BigInt(row.last));
  });

  test("refuses an ID in a table, or a recorded range, above ticketd's mark", async () => {
    const t = await table();
    await sql(
      host.url,
      `CREATE TABLE ${t.name}_too (n bigint DEFAULT nextval('${t.seq}')); INSERT INTO ${t.name}_too VALUES (7000)`,
    );
    expect(await t.cure(await t.refused(/has reached the ID 7000/))).toBeGreaterThan(7000n);

    // As if ticketd had been recovered from a backup that is older than the range.
    const comment = (await t.state())[0].obj_description.replace(
      /"count":"100"/,
      '"count":"900000000"',
    );
    await sql(host.url, `COMMENT ON SEQUENCE ${t.seq} IS '${comment}'`);
    expect(await t.cure(await t.refused(/above all that ticketd has given/))).toBeGreaterThan(
      900_000_000n,
    );
  });

  test("does not take a fed sequence that has lost its comment for an ORM's", async () => {
    const t = await table();
    const { row } = await t.run();
    await sql(host.url, `COMMENT ON SEQUENCE ${t.seq} IS 'order ids'`);
    const refusal = await t.refused(/has lost the comment/);
    expect(refusal).not.toContain("ALTER");
    expect(await t.cure(refusal)).toBeGreaterThan(BigInt(row.last));
  });

  test("refuses an increment that an ORM may count within", async () => {
    const t = await table();
    await sql(host.url, `ALTER SEQUENCE ${t.seq} INCREMENT 50`);
    await sql(host.url, /ALTER .*/.exec(await t.refused(/counts by 50.*allocationSize = 1/))[0]);
    expect((await t.run()).row.action).toBe("fed");
  });

  test("refuses a maximum that does not fit the sequence, or a column that uses it", async () => {
    const t = await table("serial");
    await sql(
      host.url,
      `CREATE DOMAIN ref AS numeric(12, 2); CREATE TABLE refs (n ref DEFAULT nextval('${t.seq}'), label text DEFAULT 'R' || nextval('${t.seq}'))`,
    );
    for (const pattern of [
      /id is integer.*--max int32/,
      /refs.n is numeric\(12,2\)/,
      /its sequence is integer/,
    ])
      await sql(host.url, /ALTER .*/.exec(await t.refused(pattern))[0]);
    expect((await t.run()).row.action).toBe("fed");
  });

  test("refuses a default that is no sequence, and its cure gives no ID until it is fed", async () => {
    await sql(host.url, "CREATE SEQUENCE shifted");
    for (const column of ["bigint", "bigint DEFAULT nextval('shifted') * 1024"]) {
      const t = await table(column);
      const { code, stderr } = await t.run();
      expect(code).toBe(1);
      await sql(host.url, stderr.slice(stderr.indexOf("CREATE")));
      await expect(t.insert()).rejects.toThrow("reached maximum value");
      const { row } = await t.run();
      expect(await t.insert()).toEqual([BigInt(row.first)]);
    }
  });

  test("refuses a retired sequence, another strategy, and a role or token without the right", async () => {
    const t = await table();
    const target = `${t.name}=${t.name}.id`;
    expect((await feed(server, host.url, `default=${t.name}.id`)).stderr).toContain(
      "is not auto-increment",
    );
    expect((await feed(server, host.url, `absent=${t.name}.id`)).stderr).toContain(
      "create absent --strategy auto-increment`",
    );
    await expect(admin.leaseRange("default")).rejects.toMatchObject({ reason: "WRONG_STRATEGY" });
    await expect(admin.leaseRange(t.name, 0n)).rejects.toMatchObject({ reason: "INVALID_COUNT" });
    await sql(host.adminUrl, "CREATE ROLE reader LOGIN");
    expect((await feed(server, host.url.replace("ticketd:", "reader:"), target)).stderr).toContain(
      "Connect as ticketd",
    );
    const bare = await ticketd(["feed", target, "--into", host.url, "--server", server.address], {
      env: NO_TOKEN,
    });
    expect([bare.code, bare.stderr]).toEqual([1, expect.stringMatching(/token/)]);
    await admin.updateSequence(t.name, { retired: true });
    await t.refused(/is retired/);
    await expect(admin.leaseRange(t.name)).rejects.toMatchObject({ reason: "SEQUENCE_RETIRED" });
  });

  test("leases move the ceiling on, and end at the maximum", async () => {
    await admin.createSequence({ name: "short", autoIncrement: { max: 300n } });
    let last = 0n;
    const leaseAll = async () => {
      for (;;) {
        const { first, step, count } = await admin.leaseRange("short");
        expect(first).toBeGreaterThan(last);
        last = first + BigInt(step) * (count - 1n);
      }
    };
    await expect(leaseAll()).rejects.toMatchObject({ reason: "SEQUENCE_EXHAUSTED" });
    expect(last).toBeGreaterThan(290n);
    expect(last).toBeLessThanOrEqual(300n);
  });

  test("takes names as SQL does, and a bad name or a database that is down stops no other", async () => {
    const odd = `"My shop"."a.b=""c'; --\\ü"`;
    await sql(
      host.url,
      `CREATE SCHEMA "My shop"; CREATE TABLE ${odd} ("Id $$" serial); CREATE TABLE plain (id serial)`,
    );
    const down = host.urlOf("ids", await freePort());
    const targets = [
      `small=${odd}."Id $$"`,
      'small="Plain".id',
      "small=plain.nope",
      "small=PLAIN.ID",
    ];
    const { code, rows, stdout, stderr } = await feed(server, [down, host.url], ...targets);
    expect([code, ...rows.map(({ action }) => action)]).toEqual([
      1,
      ...Array(4).fill("failed"),
      "fed",
      "failed",
      "failed",
      "fed",
    ]);
    expect(stderr).toMatch(/does not answer[^]*there is no table "Plain"[^]*has no column nope/);
    expect(stdout + stderr).not.toContain(PASSWORD);
    for (const word of ["plain.id", "small=plain", "small=plain;drop.id", host.url]) {
      const wrong = await feed(server, host.url, word);
      expect([wrong.code, wrong.stderr.includes(PASSWORD)]).toEqual([2, false]);
    }
  });

  test("checks again under its lock, and gives up on a transaction that never ends", async () => {
    const t = await table("bigserial", { start: 3n });
    const writer = await openClient(host.url);
    await writer.query(`BEGIN; INSERT INTO ${t.name} DEFAULT VALUES`);
    await t.refused(/an open transaction has drawn from its sequence/);

    // It has read the sequence at 1, and waits for the lock while that runs into ticketd's IDs.
    const feeding = t.run();
    const waiting = `SELECT FROM pg_locks WHERE NOT granted AND relation = '${t.seq}'::regclass`;
    await expect.poll(() => sql(host.url, waiting), { timeout: 60_000 }).toHaveLength(1);
    await writer.query(`SELECT setval('${t.seq}', 3); COMMIT`);
    expect((await feeding).stderr).toContain("its sequence has reached 3");
  });
});
