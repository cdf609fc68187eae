// A server that has just started tells what a call would get, before any call is made.
import { beforeAll, describe, expect, test } from "vitest";
import { curesOf, gistOf, runCure } from "../support/cures.js";
import { connect, Fleet, times } from "../support/fleet.js";
import { PASSWORD, Postgres } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { scrape } from "../support/promtool.js";
import { until } from "../support/resources.js";
import { dbFlags, ServerProcess, ticketd } from "../support/ticketd.js";

describe.skipIf(!programs.postgres)("a server that has just started", () => {
  let host;
  beforeAll(async () => void (host = await Postgres.create()));

  const fillScope = (client) =>
    times(5, (at) => client.assign("spent", { scope: "shop", key: `k${at}` }));

  test.each([
    ["an ordered sequence", { ordered: { max: 5n } }, (client) => client.nextBatch("spent", 5), ""],
    ["an auto-increment one", { autoIncrement: { max: 1n } }, (client) => client.next("spent"), ""],
    ["a gapless scope", { gapless: { max: 5n } }, fillScope, 'scope "shop" of '],
  ])("and one that was running report %s that another used up", async (_, kind, use, scope) => {
    const fleet = await Fleet.within([host], { sequences: [{ name: "spent", ...kind }] });
    const running = await fleet.addServer();
    // It loads the sequence, and takes nothing.
    await connect(running).toText("spent", 1n).catch(String);
    await fleet.onNewServer(use);
    const text = new RegExp(`^problem: ${scope}sequence "spent" has reached .* --max N`, "m");
    expect(await fleet.tryCommand("check")).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(text),
    });
    for (const server of [await fleet.addServer(), running]) {
      const { code, stdout } = await ticketd(["status", "--server", server.address]);
      expect([code, stdout]).toEqual([1, expect.stringMatching(text)]);
      expect(stdout).toContain(`--max N --server ${server.address}`);
      const series = await scrape(server);
      expect(series.get('ticketd_sequence_blocked{sequence="spent"}')).toBe(1);
      expect(series.get('ticketd_range_left_ratio{sequence="spent"}')).toBe(0);
      expect(await (await server.http("/")).text()).toContain("1 sequence cannot get further IDs");
    }
    await connect(running).admin.updateSequence("spent", { max: 1000n });
    expect((await ticketd(["status", "--server", running.address])).code).toBe(0);
  });

  test("does not let a scope's name pass for a cure", async () => {
    const sequences = [{ name: "spent", gapless: { max: 1n } }];
    const fleet = await Fleet.within([host], { sequences });
    const scope = "`ticketd node remove 1`";
    await fleet.onNewServer((client) => client.assign("spent", { scope, key: "k" }));
    const cures = await curesOf(fleet, /has reached the maximum/);
    expect(new Set(cures.map(gistOf))).toEqual(new Set(["sequence update spent --max N"]));
  });

  test("names its URLs in a cure without their passwords", async () => {
    const fleet = await Fleet.within([host, host], { sequences: [] });
    const flags = dbFlags([`${fleet.urls[0]}?sslpassword=${PASSWORD}`]);
    const server = await ServerProcess.start(["serve", ...flags]);
    const shown = [
      await (await server.http("/")).text(),
      (await ticketd(["status", "--json", "--server", server.address])).stdout,
      (await ticketd(["check", ...flags])).stdout,
    ];
    for (const text of shown) {
      expect(text).toMatch(/node remove 2 --force --db \S*postgres:\/\/ticketd:PASSWORD@127/);
      expect(text).not.toContain(PASSWORD);
    }
  });

  test("beside one node of a cold cluster prints only cures that run", async () => {
    const fleet = await Fleet.start({ nodes: 3, servers: 1, sequences: [] });
    await fleet.client.next();
    await fleet.stopServers();
    await Promise.all(fleet.nodes.map((node) => node.stop()));
    await fleet.nodes[0].start();
    const cures = await curesOf(fleet, /not yet confirmed/);
    const [resume, remove, recover] = cures;
    expect(cures.map(gistOf)).toEqual([
      "node resume 1",
      "node remove 2 3 --force",
      "node recover 2=URL 3=URL",
    ]);
    for (const cure of [remove, recover])
      await runCure({ command: `${cure.command} --dry-run` }, host);
    await runCure(resume, host);
    expect(await until(() => connect(fleet.servers.at(-1)).next())).toBeTypeOf("bigint");
  });
});
