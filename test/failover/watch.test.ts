import pg from "pg";
import { expect, test } from "vitest";
import { connect, Fleet, times } from "../support/fleet.js";
import { serve } from "../support/in-process.js";
import { FLAWLESS } from "../support/load.js";
import { nodeRow } from "../support/nodes.js";
import { until } from "../support/resources.js";
import { mustTicketd } from "../support/ticketd.js";
import {
  addReplicas,
  allSee,
  failOverAll,
  loseCommits,
  MANAGED,
  startLoad,
  startWatcher,
} from "./steps.js";

const WITHIN_MS = 15_000;

const logOf = (watchers) =>
  watchers.flatMap(({ stderr }) =>
    stderr
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line)),
  );
const offsetsLogged = (watchers, start) =>
  logOf(watchers)
    .filter(({ msg }) => msg.startsWith(start))
    .map(({ offset }) => offset)
    .sort();

test("two watchers recover each promoted node once, also when one is killed midway", async () => {
  const fleet = await Fleet.start({ ...MANAGED, args: ["--reserve-ahead", "1s"] });
  const [load, watchers] = await Promise.all([
    startLoad(fleet),
    times(2, () => startWatcher(fleet)),
    addReplicas(fleet, { synchronous: false }),
  ]);
  const isRecovered = (offset) => offsetsLogged(watchers, "recovered ").includes(offset);

  await loseCommits(fleet, 1);
  await fleet.nodes[0].failOver();
  await until(() => isRecovered(1), WITHIN_MS);

  // Its worker numbers must have reopened before the other node goes.
  const { membership } = await nodeRow(fleet.urls[0]);
  await until(() => Date.now() > membership.lastClosedAtMs + 13_000);
  await until(() => allSee(fleet, 2, "up"));
  await loseCommits(fleet, 2);

  // The lock lets a watcher force the node out, and holds it up before it enrolls the database.
  const blocker = new pg.Client({ connectionString: fleet.nodes[1].replica.url });
  await fleet.nodes[1].failOver(async () => {
    await blocker.on("error", () => {}).connect();
    await blocker.query("BEGIN; LOCK ticketd.node IN SHARE MODE");
  });
  await until(async () => (await nodeRow(fleet.urls[0])).membership.lost.includes(2), WITHIN_MS);
  const first = await until(() =>
    watchers.find((w) => offsetsLogged([w], "recovering ").includes(2)),
  );
  first.child.kill("SIGKILL");
  await first.exited;
  await blocker.end();
  await until(() => isRecovered(2), WITHIN_MS);

  await until(() => allSee(fleet, 2, "up"));
  await load.runsOn(2500);
  expect(await load.stop()).toEqual(FLAWLESS);
  expect(offsetsLogged(watchers, "recovering ")).toEqual([1, 2]);
  expect(offsetsLogged(watchers, "finishing ")).toContain(2);
  expect(offsetsLogged(watchers, "recovered ")).toEqual([1, 2]);
  expect(fleet.servers.map(({ log }) => log).join()).not.toMatch(/off the list|Add it to --db/);
  await fleet.client.admin.updateSequence("default", { retired: true });
  expect(await fleet.command("check")).toMatch(/^ok/);

  const last = watchers.find(({ alive }) => alive);
  last.child.kill("SIGTERM");
  expect(await last.exited).toBe(0);
});

test("with both nodes promoted at once, watchers change nothing, and print a command that works", async () => {
  const fleet = await Fleet.start({ ...MANAGED, args: ["--reserve-ahead", "1s"] });
  const [load, watchers] = await Promise.all([
    startLoad(fleet),
    times(2, () => startWatcher(fleet)),
    addReplicas(fleet, { synchronous: false }),
  ]);
  const before = await Promise.all(fleet.urls.map(nodeRow));
  await Promise.all([1, 2].map((offset) => loseCommits(fleet, offset)));
  await failOverAll(fleet);
  const commandOf = (watcher) =>
    logOf([watcher]).find(({ command }) => command?.includes("recover 1 2"))?.command;
  await until(() => watchers.every(commandOf));
  expect(await Promise.all(fleet.urls.map(nodeRow))).toEqual(before);

  await mustTicketd(commandOf(watchers[0]).split(" ").slice(1));
  await until(() => allSee(fleet, 2, "up"));
  const { repeats } = await load.stop();
  expect(repeats).toBe(0);
  const client = connect(await serve({ db: fleet.urls }));
  expect(await client.next("orders")).toBeGreaterThan(load.ids("orders").at(-1));
  expect(await until(() => client.next("events"))).toBeGreaterThan(load.ids("events").at(-1));
  expect(offsetsLogged(watchers, "recover")).toEqual([]);
});
