// An ordered sequence on three Postgres processes and three server processes.
import { beforeAll, beforeEach, expect, test } from "vitest";
import { connect, Fleet } from "../support/fleet.js";
import { stubsOf } from "../support/in-process.js";
import { isIncreasing } from "../support/ledger.js";
import { FLAWLESS, Load } from "../support/load.js";
import { OrderWatch } from "../support/order.js";
import { until } from "../support/resources.js";
import { dbFlags, ticketd } from "../support/ticketd.js";
import { allSee } from "./steps.js";

let fleet, name;
let sequences = 0;
beforeAll(async () => void (fleet = await Fleet.start({ nodes: 3 })));
beforeEach(async () => {
  await fleet.revive();
  await until(() => allSee(fleet, 3, "up"));
  name = `invoices-${++sequences}`;
  await connect(fleet.servers).admin.createSequence({ name, ordered: {} });
});

const BATCH = 5;
/** The IDs that a Load has asked for at any moment. */
const IN_FLIGHT = 2 + BATCH;

/** Its `finish` expects no failure, repeat or disorder, and gives the number of values skipped. */
async function startLoad(annotate) {
  const [client, order] = [connect(fleet.servers), new OrderWatch()];
  const watched = {
    next: (...args) => order.watch(() => client.next(...args)),
    nextBatch: (...args) => order.watch(() => client.nextBatch(...args)),
  };
  const load = new Load(watched, { sequences: [name], batch: BATCH });
  await load.runsOn();
  const finish = async () => {
    await load.runsOn();
    expect({ ...(await load.stop()), outOfOrder: order.outOfOrder }).toEqual({
      ...FLAWLESS,
      outOfOrder: 0,
    });
    const ids = load.ids(name);
    await annotate(`${Number(ids.at(-1)) - ids.length} skipped in ${ids.length} IDs`);
    return ids;
  };
  return { runsOn: (ms) => load.runsOn(ms), finish };
}

test("one caller that goes round the servers gets 1 to 1,000, with at most 2% skipped", async ({
  annotate,
}) => {
  const stubs = fleet.servers.map((server) => stubsOf(server));
  const ids = [];
  while (ids.length < 1000)
    ids.push((await stubs[ids.length % 3].call("next", { sequence: name })).id);
  await annotate(`${ids.at(-1) - 1000n} skipped`);
  expect([ids[0], isIncreasing(ids)]).toEqual([1n, true]);
  expect(ids.at(-1)).toBeLessThanOrEqual(1020n);
});

test.for([
  ["killing", (node) => node.stop("immediate"), (node) => node.start()],
  ["freezing", (node) => node.freeze(), (node) => node.thaw()],
])("%s each node in turn fails no call", async ([, fault, mend], { annotate }) => {
  const load = await startLoad(annotate);
  for (const node of fleet.nodes) {
    await fault(node);
    await load.runsOn(1000);
    await mend(node);
    await until(() => allSee(fleet, 3, "up"));
  }
  await load.finish();
});

test.for([
  ["killing", (server) => server.kill(), (server) => server.start()],
  ["freezing", (server) => server.signal("SIGSTOP"), (server) => server.signal("SIGCONT")],
])("%s each server in turn fails no call", async ([, fault, mend], { annotate }) => {
  const load = await startLoad(annotate);
  for (const server of fleet.servers) {
    await fault(server);
    await load.runsOn(1000);
    await mend(server);
  }
  await load.finish();
});

test("recovering one node of three skips no more than the rounds in flight", async ({
  annotate,
}) => {
  const load = await startLoad(annotate);
  const [, survivor, lost] = fleet.nodes;
  await lost.stop("immediate");
  await load.runsOn();
  await lost.start();
  const empty = await lost.createDatabase();
  await fleet.command("node", "recover", `3=${empty}`);
  await fleet.setUrls(fleet.urls.with(2, empty));
  await until(() => allSee(fleet, 3, "up"));
  // From here the new node is in every majority.
  await survivor.stop("immediate");
  const ids = await load.finish();
  const gaps = [...ids].map((id, at) => Number(id - (ids[at - 1] ?? 0n)) - 1);
  expect(Math.max(...gaps)).toBeLessThanOrEqual(3 * IN_FLIGHT);
});

test("without a majority it refuses, and once that is lost it is closed until an advance", async () => {
  const { call } = stubsOf(fleet.servers[0]);
  const next = () => call("next", { sequence: name });
  const { id: first } = await next();
  // The node that stays has just been restarted, and must be confirmed to serve alone.
  await until(() => allSee(fleet, 0, "unconfirmed"));
  const lost = fleet.nodes.slice(1);
  await Promise.all(lost.map((node) => node.stop("immediate")));
  expect(await next()).toMatchObject({
    reason: "NO_MAJORITY",
    message: expect.stringContaining("needs 2 of 3"),
  });
  expect(await call("next", { sequence: "orders" })).toEqual({ id: expect.any(BigInt) });

  const empty = [await fleet.nodes[0].createDatabase(), await fleet.nodes[0].createDatabase()];
  const recover = [
    "node",
    "recover",
    `2=${empty[0]}`,
    `3=${empty[1]}`,
    ...dbFlags([fleet.urls[0]]),
  ];
  expect((await ticketd([...recover, "--dry-run"])).stdout).toContain(`close sequence "${name}"`);
  expect((await ticketd(recover)).stderr).toContain("ticketd sequence advance");
  await fleet.setUrls([fleet.urls[0], ...empty]);
  await until(() => allSee(fleet, 3, "up"));
  const cure = `ticketd sequence advance ${name} --past`;
  expect(await next()).toMatchObject({
    reason: "SEQUENCE_CLOSED",
    message: expect.stringContaining(cure),
  });
  await expect(fleet.command("check")).rejects.toThrow(cure);
  const { admin } = connect(fleet.servers[1]);
  // Programs create their sequences at every start, which must not open one.
  expect(await admin.createSequence({ name, ordered: {} })).toMatchObject({
    sequence: { closed: true },
  });

  await admin.advanceSequence(name, first + 100n, { reopen: true });
  expect(await next()).toEqual({ id: first + 101n });
  expect((await fleet.tryCommand("check")).stdout).not.toContain(cure);
});
