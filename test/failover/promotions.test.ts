// What a person does after a promotion.
import { expect, test } from "vitest";
import { connect, Fleet, times } from "../support/fleet.js";
import { serve, stubsOf } from "../support/in-process.js";
import { FLAWLESS } from "../support/load.js";
import { contentsOf, nodeRow } from "../support/nodes.js";
import { until } from "../support/resources.js";
import { dbFlags, ticketd } from "../support/ticketd.js";
import { addReplicas, allSee, failOverAll, loseCommits, MANAGED, startLoad } from "./steps.js";

const commandsIn = (text) => text.match(/ticketd node recover( \d+)+/g);

test("two fenced nodes are told the one command, and resume with no jump", async () => {
  const fleet = await Fleet.start(MANAGED);
  const load = await startLoad(fleet, ["default", "orders"]);
  await addReplicas(fleet, { synchronous: true });
  const { membership } = await nodeRow(fleet.urls[0]);
  await failOverAll(fleet);
  await until(() => allSee(fleet, 2, "fenced"));

  const both = ["ticketd node recover 1 2"];
  const commands = ["node recover 1", "node recover 2", "node remove 2 --force", "check"];
  for (const { code, stdout, stderr } of await Promise.all(
    commands.map((line) => ticketd([...line.split(" "), ...dbFlags(fleet.urls)])),
  )) {
    expect([code, commandsIn(stdout + stderr)], stdout + stderr).toEqual([1, both]);
  }
  for (const server of fleet.servers) {
    expect(commandsIn(server.log).filter((command) => command === both[0])).toHaveLength(1);
    expect(commandsIn(server.log).at(-1)).toBe(both[0]);
  }

  await fleet.command("node", "resume", "1", "2");
  await until(() => allSee(fleet, 2, "up"));
  await load.runsOn();
  // These servers are young, and their reserves may not have lasted until the resume.
  expect(load.failures.splice(0).filter((failure) => !failure.startsWith("NO_NODE"))).toEqual([]);
  await load.runsOn();
  expect(await load.stop()).toEqual(FLAWLESS);
  expect((await nodeRow(fleet.urls[0])).membership).toEqual(membership);
  const { highestMark } = await fleet.client.admin.getSequence("orders");
  const { call } = stubsOf(await serve({ db: fleet.urls }));
  expect(await call("next", { sequence: "default" })).toEqual({ id: expect.any(BigInt) });
  const { id } = await call("next", { sequence: "orders" });
  expect(id).toBeGreaterThan(highestMark);
  expect(id).toBeLessThan(2n ** 32n);
  expect(await fleet.command("check")).toMatch(/^ok/);
});

test("resume refuses a node whose peer knows a mark that it lost, and recovery in place cures it", async () => {
  const fleet = await Fleet.start({ ...MANAGED, args: ["--reserve-ahead", "1s"] });
  const load = await startLoad(fleet);
  await fleet.nodes[1].addReplica({ synchronous: false });
  await loseCommits(fleet, 2);
  await load.runsOn();
  expect(await load.stop()).toEqual(FLAWLESS);
  // No receipt is left, so only the peer knows.
  await fleet.stopServers();
  await fleet.nodes[1].failOver();

  const before = await Promise.all(fleet.urls.map(contentsOf));
  await expect(fleet.command("node", "resume", "2")).rejects.toThrow(
    /has lost commits: a peer knows.*ticketd node recover 2( --db |`)/,
  );
  expect(await Promise.all(fleet.urls.map(contentsOf))).toEqual(before);

  await fleet.startServers();
  const { code, stderr } = await ticketd(["node", "recover", "2", ...dbFlags(fleet.urls)]);
  expect([code, stderr]).toEqual([0, expect.stringContaining("need no change")]);
  await until(() => allSee(fleet, 2, "up"));
  const said = [stderr, ...fleet.servers.map(({ log }) => log)].join();
  expect(said).not.toMatch(/off the list|new list of URLs|Add it to --db/);
  expect(await fleet.client.next("orders")).toBeGreaterThan(load.ids("orders").at(-1));
});

test("the sequences of two promoted nodes come along into empty databases", async () => {
  const fleet = await Fleet.start(MANAGED);
  const given = await fleet.client.nextBatch("orders", 1000);
  await addReplicas(fleet, { synchronous: true });
  await failOverAll(fleet);
  const empty = await times(2, (at) => fleet.nodes[at].primary.createDatabase());
  await fleet.command("node", "recover", `1=${empty[0]}`, `2=${empty[1]}`);

  const client = connect(await serve({ db: empty }));
  expect(await client.admin.createSequence({ name: "orders", autoIncrement: {} })).toMatchObject({
    created: false,
  });
  expect(await client.next("orders")).toBeGreaterThan(given.at(-1));
  expect(await client.admin.getSequence("events")).toMatchObject({
    snowflake: { maxWindow: { seconds: 3n } },
  });
});
