// A peer that records nothing cannot vouch for a node that has restarted, and a copy is told from its peers.
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, describe, expect, test } from "vitest";
import { connect, Fleet, times } from "../support/fleet.js";
import { Postgres, sql } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { until } from "../support/resources.js";
import { UNWRITABLE } from "../support/sickness.js";
import { dbFlags, mustTicketd, ticketd } from "../support/ticketd.js";

/** Longer than a node waits before it may be confirmed. */
const CONFIRMING_MS = 7000;

describe.skipIf(!programs.postgres)("on real nodes", () => {
  let a, b;
  beforeAll(async () => ([a, b] = await times(2, () => Postgres.create())));

  /** A cluster of two whose commands and servers are processes, so that any release can be tried. */
  async function cluster() {
    const fleet = new Fleet();
    await Promise.all([a.start(), b.start()]);
    await fleet.setUrls(await Promise.all([a.createDatabase(), b.createDatabase()]));
    await fleet.command("init");
    const client = connect(await fleet.addServer(), { timeoutMs: 20_000 });
    await client.admin.createSequence({ name: "orders", autoIncrement: {} });
    return { fleet, client };
  }

  test("a node that served beside a fenced or locked peer, and is put back, repeats no ID", async () => {
    const [fenced, locked] = await times(2, cluster);
    await sql(fenced.fleet.urls[0], "UPDATE ticketd.node SET identity = 'another'");
    await UNWRITABLE.locked(a, locked.fleet.urls[0]);
    const putBack = await b.baseBackup();
    const both = [fenced, locked];
    for (const one of both) {
      one.given = await until(() => one.client.nextBatch("orders", 2000));
      await one.fleet.stopServers();
    }
    await putBack();
    await Promise.all(both.map(({ fleet }) => fleet.startServers()));

    const outcomes = () =>
      Promise.all(
        both.map(({ fleet }) =>
          connect(fleet.servers, { timeoutMs: 20_000 })
            .next("orders")
            .catch((error) => error),
        ),
      );
    const refusal = {
      reason: "NO_NODE",
      message: expect.stringContaining("ticketd node resume 2"),
    };
    expect(await outcomes()).toMatchObject([refusal, refusal]);
    await sleep(CONFIRMING_MS);
    expect(await outcomes()).toMatchObject([refusal, refusal]);

    // Its peer is gone for good, and it has nobody left to doubt it.
    await fenced.fleet.command("node", "remove", "1", "--force");
    expect(await until(() => fenced.client.next("orders"))).toBeGreaterThan(fenced.given.at(-1));
  });

  test("check says which database is the copy, and tells nobody to stop its peer", async () => {
    const { fleet } = await cluster();
    await until(async () => (await sql(fleet.urls[1], "SELECT FROM ticketd.sightings")).length > 0);
    const copy = await a.copy();
    const urls = fleet.urls.with(0, fleet.urls[0].replace(`:${a.port}/`, `:${copy.port}/`));
    await mustTicketd(["node", "resume", "1", ...dbFlags([urls[0]])]);

    const lineOf = (stdout, { port }) =>
      stdout.split("\n").find((line) => new RegExp(`^problem: node \\S+:${port}/`).test(line));
    const { stdout } = await until(async () => {
      const checked = await ticketd(["check", ...dbFlags(urls)]);
      return lineOf(checked.stdout, b) && checked;
    });
    expect(lineOf(stdout, copy)).toMatch(new RegExp(`is a copy.*:${b.port}/.*Stop`));
    expect(lineOf(stdout, b)).toContain(`:${copy.port}/`);
    expect(lineOf(stdout, b)).not.toMatch(/Stop/);
  });
});
