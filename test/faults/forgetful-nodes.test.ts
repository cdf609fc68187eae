// A node is rewound and keeps its identity, so only its peers and the servers' receipts can tell.
import { beforeAll, describe, expect, test } from "vitest";
import { Fleet, times } from "../support/fleet.js";
import { Ledger } from "../support/ledger.js";
import { Postgres } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { farAway } from "../support/proxy.js";
import { defer, until } from "../support/resources.js";
import { UNWRITABLE } from "../support/sickness.js";

const BATCH = 2000;

describe.skipIf(!programs.postgres || !programs.openssl)("when a node is put back", () => {
  let a, b, authority;
  beforeAll(async () => {
    [a, b] = await times(2, () => Postgres.create());
    authority = await b.secure();
  });

  /** Each draw is from a new server, until node A has given some. Its peer witnesses them. */
  async function drawFromA(fleet, sequence, ledger = new Ledger()) {
    for (let ids = [0n]; ids[0] % 2n === 0n; ledger.add(ids))
      ids = await fleet.onNewServer((client) => client.nextBatch(sequence, BATCH));
  }

  /** Draws until every ID in the ledger could have come again. */
  async function drawPast(client, sequence, ledger) {
    const highest = ledger.sorted().at(-1);
    for (let ids = [0n]; ids.at(-1) <= highest; ledger.add(ids))
      ids = await client.nextBatch(sequence, BATCH);
  }

  test.each(["read-only", "locked"])("no ID repeats, though its peer is %s", async (name) => {
    const fleet = await Fleet.within([a, b], { sequences: ["orders", "tickets"] });
    const [orders, tickets] = [new Ledger(), new Ledger()];
    // It read the marks before they rose, and its receipts are older than the snapshot.
    const veteran = await fleet.serve();
    tickets.add([await veteran.client.next("tickets")]);
    const putBack = await a.baseBackup();
    await drawFromA(fleet, "orders", orders);
    await drawFromA(fleet, "tickets", tickets);
    await putBack();
    const cure = await UNWRITABLE[name](b, fleet.urls[1]);
    defer(cure);

    // The one node that can write has forgotten, so an error is as right as a new ID.
    const newcomer = await fleet.serve();
    const draws = [
      [newcomer.client, "orders", orders],
      [veteran.client, "tickets", tickets],
    ];
    await Promise.all(
      draws.map(([client, sequence, ledger]) =>
        client.nextBatch(sequence, BATCH, { timeoutMs: 8000 }).then(
          (ids) => ledger.add(ids),
          ({ reason }) => expect(["NO_NODE", "TIMEOUT"]).toContain(reason),
        ),
      ),
    );
    await cure();
    for (const draw of draws) await until(() => drawPast(...draw).then(() => true));
    expect([orders.repeats(), tickets.repeats()]).toEqual([0, 0]);
  });

  test("no ID repeats, though its peer is 150 ms away on TLS and SCRAM", async () => {
    const fleet = await Fleet.within([a, b]);
    const ledger = new Ledger();
    const putBack = await a.baseBackup();
    await drawFromA(fleet, "orders", ledger);
    await putBack();
    const db = [fleet.urls[0], (await farAway(fleet.urls[1], 150, authority)).url];
    await fleet.onNewServer((client) => drawPast(client, "orders", ledger), { db });
    expect(ledger.repeats()).toBe(0);
  });

  test("an advance that it has forgotten still holds", async () => {
    // A server picks a node by chance, and the one that remembers would hide the fault.
    const names = Array.from({ length: 12 }, (_, at) => `s${at}`);
    const fleet = await Fleet.within([a, b], { sequences: names });
    const putBack = await a.baseBackup();
    await fleet.onNewServer(async ({ admin }) => {
      for (const name of names) await admin.advanceSequence(name, 5_000_000n);
    });
    await putBack();
    const ids = await fleet.onNewServer((client) =>
      Promise.all(names.map((name) => client.next(name))),
    );
    expect(ids.filter((id) => id <= 5_000_000n)).toEqual([]);
  });

  test("a running server fences it, for every server, until it is recovered", async () => {
    const fleet = await Fleet.within([a, b]);
    const ledger = new Ledger();
    const { client, metric } = await fleet.serve();
    const putBack = await a.baseBackup();
    ledger.add(await client.nextBatch("orders", BATCH));
    await putBack();
    await until(async () => (await metric("ticketd_node_fenced", 1)) === 1, 15_000);

    const alone = { db: [fleet.urls[0]] };
    await expect(fleet.onNewServer((fresh) => fresh.next("orders"), alone)).rejects.toThrow(
      /is fenced: commits .* were lost/,
    );
    expect(await fleet.tryCommand("node", "resume", "1")).toMatchObject({ code: 1 });
    expect(await fleet.tryCommand("node", "recover", "1")).toMatchObject({ code: 0 });
    await until(async () => (await metric("ticketd_node_up", 1)) === 1);
    await fleet.onNewServer((fresh) => drawPast(fresh, "orders", ledger), alone);
    expect(ledger.repeats()).toBe(0);
  });

  test("a running server fences it even if it is the only node", async () => {
    const fleet = await Fleet.within([a]);
    const { client } = await fleet.serve();
    const putBack = await a.baseBackup();
    await client.next("orders");
    await putBack();
    await until(
      async () => (await client.admin.getStatus()).warnings.join().includes("is fenced"),
      15_000,
    );
    await expect(client.nextBatch("orders", 10_000)).rejects.toThrow(/is fenced/);
  });

  test("and no server saw it, check has the proof from its peer", async () => {
    const fleet = await Fleet.within([a, b]);
    const putBack = await a.baseBackup();
    await drawFromA(fleet, "orders");
    await putBack();
    const { code, stdout } = await fleet.tryCommand("check");
    expect(stdout).toMatch(
      new RegExp(
        `^problem: node \\S+:${a.port}/\\w+ has lost commits.*"orders".*recover 1 --db .*\`\\n$`,
      ),
    );
    expect(code).toBe(1);
  });
});
