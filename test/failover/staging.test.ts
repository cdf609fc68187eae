// Staging is made from copies of production, and one day one of its processes gets a production URL.
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, describe, expect, test } from "vitest";
import { connect, Fleet, times } from "../support/fleet.js";
import { FLAWLESS, Load } from "../support/load.js";
import { markOn, nodeRow } from "../support/nodes.js";
import { Postgres, sql } from "../support/postgres.js";
import { until } from "../support/resources.js";
import { mustTicketd, ticketd } from "../support/ticketd.js";
import { allSee, startWatcher } from "./steps.js";

const ARGS = ["--reserve-ahead", "1s"];
/** Staging's marks are above this, and production's stay below. */
const STAGING_PAST = 10n ** 9n;

let production, snapshots, load, before;
const memberships = async () =>
  (await Promise.all(production.urls.map(nodeRow))).map(({ node_id, phase, membership }) => ({
    node_id,
    phase,
    membership,
  }));

beforeAll(async () => {
  production = await Fleet.start({ nodes: 3, servers: 1, args: ARGS });
  before = await memberships();
  await production.client.nextBatch("orders", 20);
  // Under load they would be of different moments, and the earliest would rightly be fenced.
  await production.stopServers();
  snapshots = await Promise.all(production.nodes.map((node) => node.copy()));
  await production.startServers();
  await until(() => production.client.next("orders"));
  load = new Load(production.client, { batch: 20, pauseMs: 50 });
  await load.runsOn();
  return async () => expect(await load.stop()).toEqual(FLAWLESS);
});

async function expectProductionUntouched() {
  await load.runsOn(1500);
  expect(await memberships()).toEqual(before);
  expect(await allSee(production, 0, "fenced")).toBe(true);
  expect(load.failures.slice(0, 3)).toEqual([]);
  expect(await production.tryCommand("check")).toMatchObject({ code: 0 });
  await production.onNewServer(async (client) => {
    expect(await client.next("orders")).toBeLessThan(STAGING_PAST);
    const names = (await client.admin.listSequences()).map(({ name }) => name);
    expect(names).toEqual(["default", "orders"]);
  });
  for (const url of production.urls) expect(await markOn(url, "orders")).toBeLessThan(STAGING_PAST);
}

/** Runs a server on these nodes, which goes far beyond production and has a sequence of its own. */
async function startStaging(urls) {
  const staging = Object.assign(new Fleet(), { args: ARGS });
  await staging.setUrls(urls);
  const client = connect(await staging.addServer());
  // Only a recovered one needs this.
  await ticketd(["sequence", "allow-new", "--server", staging.servers[0].address]);
  await until(() => client.admin.createSequence({ name: "staging-only", autoIncrement: {} }));
  await client.admin.advanceSequence("orders", STAGING_PAST);
  const ahead = "SELECT FROM ticketd.marks WHERE sequence = 'orders' AND slot > 0 AND mark > $1";
  await until(async () => {
    await client.nextBlocks("orders", 100_000);
    return (await sql(urls[0], ahead, [STAGING_PAST])).length === urls.length;
  });
  const own = new Load(client, { sequences: ["orders", "staging-only"], pauseMs: 50 });
  await own.runsOn();
  return staging;
}

async function slip(staging, urls, forMs) {
  const own = staging.urls;
  await staging.setUrls(urls);
  await sleep(forMs);
  await staging.setUrls(own);
}

describe("staging on snapshots", () => {
  let staging;
  beforeAll(async () => {
    staging = await startStaging(snapshots.map(({ url }) => url));
  });

  test("harms nothing when its watcher has one URL of production", async () => {
    const astray = new Fleet();
    await astray.setUrls(staging.urls.with(0, production.urls[0]));
    const watcher = await startWatcher(astray);
    await sleep(8000);
    watcher.child.kill("SIGTERM");
    expect(await watcher.exited).toBe(0);
    await expectProductionUntouched();
  });

  test("harms nothing when its server has all of production's URLs for 3 s", async () => {
    await slip(staging, production.urls, 3000);
    await expectProductionUntouched();
  });

  test("harms nothing when its server has one URL of production for 8 s", async () => {
    await slip(staging, staging.urls.with(0, production.urls[0]), 8000);
    await expectProductionUntouched();
  });
});

test.for([
  ["a new cluster id", []],
  ["production's cluster id", ["--keep-cluster-id"]],
])(
  "staging on a recovered backup, with %s, harms nothing when its server has one URL of production",
  async ([, flags]) => {
    const postgres = await Postgres.create();
    await postgres.restore(await production.nodes[0].dump());
    const urls = [postgres.url, ...(await times(2, () => postgres.createDatabase()))];
    await mustTicketd(["node", "recover", ...urls.map((url, at) => `${at + 1}=${url}`), ...flags]);
    const staging = await startStaging(urls);
    await slip(staging, urls.with(0, production.urls[0]), 2000);
    await expectProductionUntouched();
  },
);
