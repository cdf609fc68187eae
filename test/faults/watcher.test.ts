// What a watcher decides, a look at a time. test/failover has it as a process, beside real promotions.
import { beforeAll, beforeEach, describe, expect, test } from "vitest";
import { removeNodes } from "../../server/core/commands/remove.js";
import { Watcher } from "../../server/core/commands/watch.js";
import { connect, Fleet } from "../support/fleet.js";
import { databasesOf, QUIET, recordingLog, serve } from "../support/in-process.js";
import { contentsOf, fence, nodeRow } from "../support/nodes.js";
import { Postgres, sql } from "../support/postgres.js";
import { programs } from "../support/programs.js";

describe.skipIf(!programs.postgres)("a watcher", () => {
  let postgres, urls, log;
  beforeAll(async () => void (postgres = await Postgres.create()));
  beforeEach(async () => {
    ({ urls } = await Fleet.within([postgres, postgres], { sequences: [] }));
    log = recordingLog();
  });

  /** Each look is a new watcher's, so whatever is remembered is in the nodes. */
  const look = () =>
    new Watcher({
      ...QUIET,
      log,
      databases: () => databasesOf(urls),
      flags: () => "--db-file f",
    }).look();
  const changesNothing = async () => {
    const before = await Promise.all(urls.map(contentsOf));
    await look();
    expect(await Promise.all(urls.map(contentsOf))).toEqual(before);
  };
  const recoveries = () =>
    log.lines.filter(({ msg }) => msg.startsWith("recovered")).map(({ offset }) => offset);
  const setClocksAhead = (ms) =>
    sql(postgres.adminUrl, `ALTER ROLE ticketd SET ticketd.clock_lag_ms = ${ms}`);

  test("begins an offset's recoveries ten minutes apart", async ({ onTestFinished }) => {
    onTestFinished(() => setClocksAhead(0));
    await changesNothing();
    for (const url of [urls[1], urls[0]]) {
      await fence(url);
      await look();
    }
    expect(recoveries()).toEqual([2, 1]);

    await fence(urls[1]);
    const { membership } = await nodeRow(urls[0]);
    const dueMs = membership.watchedAtMs[2] + 600_000;
    await setClocksAhead(dueMs - Date.now() - 60_000);
    await changesNothing();
    expect(log.lines.at(-1)).toMatchObject({
      msg: expect.stringContaining(`not begin that before ${new Date(dueMs).toISOString()}`),
      command: "ticketd node recover 2 --db-file f",
    });
    await setClocksAhead(dueMs - Date.now());
    await look();
    expect(recoveries()).toEqual([2, 1, 2]);
  });

  test.each([
    ["fenced", () => {}],
    ["that a watcher has recovered before", async () => (await look(), fence(urls[1]))],
  ])("does not bring back a node %s, once a person has removed it", async (_, before) => {
    await fence(urls[1]);
    await before();
    await removeNodes({ offsets: [2], force: true }, databasesOf([urls[0]]), QUIET);
    await changesNothing();
  });

  test("does not finish its own recovery, once a person has removed that offset", async () => {
    await fence(urls[1]);
    await sql(urls[1], "ALTER TABLE ticketd.node ADD CONSTRAINT stuck CHECK (phase <> 'joining')");
    await look();
    await sql(urls[1], "ALTER TABLE ticketd.node DROP CONSTRAINT stuck");
    expect((await nodeRow(urls[0])).membership.recovering).toMatchObject([
      { offset: 2, watched: true },
    ]);
    await removeNodes({ offsets: [2], force: true }, databasesOf([urls[0]]), QUIET);
    await changesNothing();
  });

  test("leaves a fenced node alone while the other does not answer", async () => {
    await fence(urls[1]);
    const before = await contentsOf(urls[1]);
    urls[0] = postgres.urlOf("missing");
    await look();
    expect(await contentsOf(urls[1])).toEqual(before);
    expect(log.lines.at(-1).msg).toMatch(/offset 1 is not active/);
  });

  test("names a database that it cannot reach, and never takes one for lost", async () => {
    for (const at of [1, 0]) {
      urls[at] = postgres.urlOf(`missing${at}`);
      await look();
      expect(log.lines.at(-1)?.msg).toContain(`missing${at} does not answer`);
    }
    expect(log.lines.map(({ msg }) => msg).join()).not.toMatch(/ticketd init|backup/);
  });

  test("fences and recovers a node that has forgotten what its peer knows", async () => {
    const server = await serve({ db: urls });
    const client = connect(server);
    await client.admin.createSequence({ name: "orders", autoIncrement: {} });
    const id = await client.next("orders");
    await server.close();
    const offset = id % 2n === 1n ? 1 : 2;
    await sql(urls[offset - 1], "TRUNCATE ticketd.marks");
    await look();
    expect(log.lines[0].msg).toMatch(/^fenced .* lost commits/);
    expect(recoveries()).toEqual([offset]);
  });
});
