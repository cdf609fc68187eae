// Servers and commands of the release before, beside sequences that they do not understand.
import { beforeAll, expect, test } from "vitest";
import { DatingPeriod } from "../../proto/index.js";
import { connect, Fleet } from "../support/fleet.js";
import { contentsOf } from "../support/nodes.js";
import { until } from "../support/resources.js";
import { dbFlags } from "../support/ticketd.js";
import { Build } from "./build.js";
import { PREVIOUS } from "./releases.js";

const released = Build.of(PREVIOUS);
const YEARLY = { period: DatingPeriod.DATING_PERIOD_YEAR, yearStarts: "04-01" };
const GAPLESS = [
  { name: "receipts", gapless: {} },
  { name: "invoices", gapless: { dated: YEARLY }, template: "INV-{yyyy}-{n:6}" },
];
const CUSTOMERS = { name: "customers", autoIncrement: {}, template: "cus_{secret62:11}" };

let fleet, old, oldClient, client;
beforeAll(async () => {
  fleet = await Fleet.start({ servers: 1, sequences: ["orders", ...GAPLESS, CUSTOMERS] });
  client = connect(fleet.servers, { timeoutMs: 30_000 });
  old = await fleet.addServer([], { bin: released.bin });
  oldClient = released.connect(old);
});

/** The error of a call that must fail. A slow answer is no refusal. */
const expectRefused = (call) =>
  expect(call).rejects.toMatchObject({ reason: expect.not.stringMatching("TIMEOUT") });

test("an old server gives no ID of a gapless sequence, cannot change it, and serves the others", async () => {
  for (const { name } of GAPLESS) {
    expect(await client.assign(name, { key: "first" })).toMatchObject({ number: 1n });
    await expectRefused(oldClient.next(name));
    await expectRefused(oldClient.admin.createSequence({ name, autoIncrement: {} }));
    await expectRefused(oldClient.admin.advanceSequence(name, 5000n));
    expect(await client.assign(name, { key: "second" })).toMatchObject({ number: 2n });
  }
  for (const name of ["default", "orders"])
    expect(await oldClient.nextBatch(name, 5000)).toHaveLength(5000);
  // Each of these goes through every sequence that the server knows of.
  expect((await oldClient.admin.getStatus()).ready).toBe(true);
  expect((await old.http("/metrics")).status).toBe(200);
  expect((await oldClient.admin.listSequences()).map(({ name }) => name)).toContain("orders");
});

test("a new client that lists an old server too gets its numbers and texts", async () => {
  const mixed = connect(fleet.servers, { timeoutMs: 30_000 });
  for (let scope = 0; scope < 8; scope++) {
    const assigned = await mixed.assign("receipts", { scope: `tenant-${scope}`, key: "first" });
    expect(assigned.number).toBe(1n);
    expect((await mixed.nextText("customers")).text).toMatch(/^cus_\w{11}$/);
  }
});

test("a template and its secret outlive what an old server does to their sequence", async () => {
  const { id, text } = await client.nextText("customers");
  const drawn = await oldClient.nextBatch("customers", 5000).catch(() => []);
  expect(drawn).not.toContain(id);
  await oldClient.admin.updateSequence("customers", { headroom: 10n ** 9n }).catch(() => {});
  await oldClient.admin.advanceSequence("customers", 10n ** 6n).catch(() => {});

  await fleet.onNewServer(async (fresh) => {
    expect(await until(() => fresh.parseText("customers", text))).toMatchObject({ id });
  });
});

// They would leave the ledgers behind.
test("old commands refuse to change migrated nodes", async () => {
  await fleet.stopServers();
  const [a, b] = fleet.urls;
  const empty = await fleet.nodes[0].createDatabase();
  const before = await Promise.all(fleet.urls.map(contentsOf));
  for (const args of [
    ["add", empty, ...dbFlags([a, b])],
    ["remove", "2", ...dbFlags([a, b])],
    ["remove", "2", "--force", "--db", a],
    ["recover", `2=${empty}`, "--db", a],
  ]) {
    expect(await released.run("node", ...args), args.join(" ")).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/schema|release/),
    });
  }
  expect(await Promise.all(fleet.urls.map(contentsOf))).toEqual(before);
});
