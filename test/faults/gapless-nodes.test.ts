// What the node commands do to a gapless sequence.
import { beforeAll, describe, expect, test } from "vitest";
import { Fleet, times } from "../support/fleet.js";
import { digestOf, seedScopes } from "../support/ledgers.js";
import { fence, nodeRow } from "../support/nodes.js";
import { History, inBrief, ledgerOf } from "../support/numbers.js";
import { openClient, Postgres } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { until } from "../support/resources.js";
import { dbFlags, mustTicketd, ticketd } from "../support/ticketd.js";

describe.skipIf(!programs.postgres)("a gapless sequence", () => {
  let postgres;
  beforeAll(async () => void (postgres = await Postgres.create()));

  const start = (nodes) =>
    Fleet.within(Array(nodes).fill(postgres), { sequences: [{ name: "invoices", gapless: {} }] });
  const node = (urls, ...args) => mustTicketd(["node", ...args, ...dbFlags(urls)]);
  const assignAll = (fleet, db, keys) =>
    fleet.onNewServer(
      async (client) => {
        const numbers = [];
        for (const key of keys) numbers.push((await client.assign("invoices", { key })).number);
        return numbers;
      },
      { db },
    );
  const listOf = (fleet, db) =>
    fleet.onNewServer(async (client) => inBrief(await ledgerOf(client, "invoices")), { db });

  test("goes on with no failed call while every node is replaced, and keeps every entry", async () => {
    const fleet = await start(3);
    await Promise.all(fleet.urls.map((url) => seedScopes(url, "invoices", 1, 1200)));
    const [a, b, c] = fleet.urls;
    const [d, e, f] = await times(3, () => postgres.createDatabase());
    const { client } = await fleet.serve({ db: [a, b, c, d, e, f] });
    const assign = (document) => client.assign("invoices", document);
    const history = new History();
    // More entries in one scope than a page of a copy holds.
    await times(2500, () => history.call(assign, "busy"));
    await history.during(4, assign, ["busy", "tenant-1", "tenant-999"], async () => {
      await node([a, b, c], "add", d);
      await node([a, b, c, d], "remove", "1", "--yes");
      await node([b, d], "recover", `3=${e}`, "--yes");
      await node([d, e], "recover", `2=${f}`, "--yes");
    });
    expect(await history.faults(client, "invoices")).toEqual([]);
    expect(await ledgerOf(client, "invoices")).toHaveLength(2400 + history.calls.length);
  });

  test("gives the staying node what it missed, before the seats shrink to it", async () => {
    const fleet = await start(3);
    const [a, b, c] = fleet.urls;
    await assignAll(fleet, [a, b], "wxyz");
    await fleet.command("node", "remove", "1", "2", "--yes");
    expect(await assignAll(fleet, [c], "zwn")).toEqual([4n, 1n, 5n]);
  });

  test("catches a fenced node up when it is resumed", async () => {
    const fleet = await start(3);
    const [a, b, c] = fleet.urls;
    await fence(c);
    await assignAll(fleet, [a, b], "xyz");
    await fleet.command("node", "resume", "3");
    expect(await digestOf(c)).toEqual(await digestOf(a));
  });

  test("takes up a recovery that was cut short, and sends no entry twice", async () => {
    const fleet = await start(3);
    const [a, b, c] = fleet.urls;
    await Promise.all([a, b].map((url) => seedScopes(url, "invoices", 1, 1600)));
    const gate = await openClient(c);
    await gate.query(`CREATE SEQUENCE sent; CREATE FUNCTION count_sent() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        IF nextval('sent') = 1001 THEN RAISE 'the disk is full'; END IF;
        RETURN NEW;
      END $$; CREATE TRIGGER sent BEFORE INSERT ON ticketd.entries FOR EACH ROW EXECUTE FUNCTION count_sent()`);
    const recover = () => ticketd(["node", "recover", `3=${c}`, "--yes", ...dbFlags([a, b])]);
    expect(await recover()).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("the disk is full"),
    });
    expect(await nodeRow(c)).toMatchObject({ phase: "joining" });
    expect(await recover()).toMatchObject({ code: 0 });
    expect(await digestOf(c)).toEqual(await digestOf(a));
    expect((await gate.query("SELECT last_value::integer FROM sent")).rows).toEqual([
      { last_value: 1601 },
    ]);
  });

  test("closes when a majority is lost, lists what was lost, and takes none of it back", async () => {
    const fleet = await start(3);
    const [a, b, c] = fleet.urls;
    await assignAll(fleet, [a, b], "pq");
    // The survivor is levelled once, and never hears of "r" and "s".
    await fleet.onNewServer(() => until(async () => (await digestOf(c)).entries.startsWith("2 ")));
    await assignAll(fleet, [a, b], "rs");
    await node([c], "remove", "1", "2", "--force", "--yes");

    await expect(assignAll(fleet, [c], "t")).rejects.toMatchObject({ reason: "SEQUENCE_CLOSED" });
    expect(await listOf(fleet, [c])).toEqual(["1 p", "2 q"]);
    const advance = (options) =>
      fleet.onNewServer(({ admin }) => admin.advanceNumbers("invoices", [{ past: 4n }], options), {
        db: [c],
      });
    await advance();
    await expect(assignAll(fleet, [c], "t")).rejects.toMatchObject({ reason: "SEQUENCE_CLOSED" });
    await advance({ reopen: true });
    expect(await assignAll(fleet, [c], "ptr")).toEqual([1n, 5n, 6n]);

    // An old node returns, with its entries for "r" and "s".
    await node([c], "recover", `1=${a}`, "--yes");
    expect(await assignAll(fleet, [a, c], "rsu")).toEqual([6n, 7n, 8n]);
    expect(await listOf(fleet, [a, c])).toEqual([
      "1 p",
      "2 q",
      "3-4 lost",
      "5 t",
      "6 r",
      "7 s",
      "8 u",
    ]);
  });
});
