// Fed columns under load, while feeds race and die and a node is replaced.
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { feed } from "../support/fed.js";
import { Fleet, times } from "../support/fleet.js";
import { Ledger } from "../support/ledger.js";
import { startPgBouncer } from "../support/pgbouncer.js";
import { openClient, Postgres, sql } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { launch, mustRun, until } from "../support/resources.js";
import { ADMIN_TOKEN, BIN, ENV } from "../support/ticketd.js";

const TABLES = ["a", "b", "c", "d"];
const COUNT = 5000;
const ROUNDS = 9;

describe.skipIf(!programs.postgres || !programs.pgbouncer)("three fed databases", () => {
  test("repeat no ID through over 100 renewals, and no insert fails or waits a second", async () => {
    const host = await Postgres.create();
    const fleet = await Fleet.within([host, host]);
    const server = await fleet.addServer();
    const { client } = await fleet.serve();
    const urls = await times(3, async (at) => {
      const url = await host.createDatabase(`shard${at}`);
      await sql(
        url,
        TABLES.map((name) => `CREATE TABLE ${name} (id bigserial, note text)`).join(";"),
      );
      // An insert that waited longer would fail.
      await sql(url, `ALTER DATABASE shard${at} SET lock_timeout = '1s'`);
      return url;
    });
    const into = urls.with(0, host.urlOf("shard0", await startPgBouncer(host)));
    const args = [...TABLES.map((name) => `orders=${name}.id`), "--count", String(COUNT)];
    const writers = await Promise.all(urls.map(openClient));
    const copy = (url, counts) =>
      mustRun(host.program("psql"), ["-v", "ON_ERROR_STOP=1", url], {
        input: TABLES.map(
          (name, at) => `COPY ${name} (note) FROM STDIN;\n${"x\n".repeat(counts[at])}\\.\n`,
        ).join(""),
      });
    const ranges = new Set();
    /** What is left of each column's range, by database. */
    const survey = () =>
      times(3, async (at) => {
        const { rows } = await writers[at].query(`SELECT min_value, ((max_value -
          coalesce(last_value, min_value)) / increment_by)::int AS left FROM pg_sequences ORDER BY sequencename`);
        for (const { min_value } of rows) ranges.add(min_value);
        return rows.map(({ left }) => left);
      });
    const ledger = new Ledger();

    /** It uses under half of what a low range has left. */
    async function writeDuring(work) {
      let over = false;
      const repeat = async (most, pauseMs, step) => {
        for (let made = 0; made < most && !over; made++, await sleep(pauseMs)) await step();
      };
      const insert = `BEGIN; ${TABLES.map((name) => `INSERT INTO ${name} DEFAULT VALUES;`).join("")} SELECT pg_sleep(0.02); COMMIT`;
      await Promise.all([
        work.finally(() => (over = true)),
        repeat(1000, 20, async () => ledger.add(await client.nextBatch("orders", 500))),
        ...writers.map((writer) => repeat(250, 20, () => writer.query(insert))),
        ...urls.map((url) =>
          repeat(20, 400, () =>
            copy(
              url,
              TABLES.map(() => 10),
            ),
          ),
        ),
      ]);
    }

    /** It dies at work: once it has taken so many leases, or has nothing more to do. */
    async function killedFeed(leases) {
      const line = [
        "feed",
        ...args,
        ...into.flatMap((url) => ["--into", url]),
        "--server",
        server.address,
      ];
      const running = launch(process.execPath, [BIN, ...line], {
        env: { ...ENV, TICKETD_TOKEN: ADMIN_TOKEN },
      });
      const taken = () => server.log.match(/leaseRange/gi).length;
      const before = taken();
      await until(() => taken() >= before + leases || !running.alive, 90_000);
      running.child.kill("SIGKILL");
      return running.exited;
    }

    expect((await feed(server, into, ...args)).code).toBe(0);
    const ends = [];
    for (let round = 0; round < ROUNDS; round++) {
      const lefts = await survey();
      await times(3, (at) =>
        copy(
          urls[at],
          lefts[at].map((left) => left - 0.19 * COUNT),
        ),
      );
      const replaceNode = async () => {
        await sql(host.adminUrl, `DROP DATABASE ${fleet.urls[1].split("/").at(-1)} WITH (FORCE)`);
        const url = await host.createDatabase();
        await fleet.command("node", "recover", `2=${url}`, "--yes");
        await fleet.setUrls([fleet.urls[0], url]);
      };
      const feeds = async () => {
        if (round % 2 === 0) ends.push(await killedFeed(1 + round / 2));
        for (const { code, stderr } of await times(2, () => feed(server, into, ...args)))
          expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
      };
      await writeDuring(Promise.all([feeds(), round === 4 && replaceNode()]));
    }

    await survey();
    for (const writer of writers) {
      const { rows } = await writer.query(
        TABLES.map((name) => `SELECT id FROM ${name}`).join(" UNION ALL "),
      );
      ledger.add(rows.map(({ id }) => BigInt(id)));
    }
    expect(ends).toContain("SIGKILL");
    expect(ranges.size).toBeGreaterThanOrEqual(12 + 12 * ROUNDS);
    expect(ledger.count).toBeGreaterThan(12 * ROUNDS * 0.8 * COUNT);
    expect(ledger.repeats()).toBe(0);
  }, 300_000);
});
