// What the nodes hold of a ledger: settling, what a closing loses, conflicts, and the size of a page.
import { beforeAll, describe, expect, test } from "vitest";
import { connect, Fleet, times } from "../support/fleet.js";
import { seedScopes, unsettledOn } from "../support/ledgers.js";
import { inBrief, ledgerOf } from "../support/numbers.js";
import { Postgres, sql } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { until } from "../support/resources.js";

describe.skipIf(!programs.postgres)("a ledger", () => {
  let postgres;
  beforeAll(async () => void (postgres = await Postgres.create()));

  const start = () =>
    Fleet.within(Array(3).fill(postgres), { sequences: [{ name: "invoices", gapless: {} }] });
  const keysOn = async (url) =>
    (await sql(url, "SELECT key FROM ticketd.entries ORDER BY number")).map(({ key }) => key);
  const assignEach = async (client, keys, scope) => {
    for (const key of keys) await client.assign("invoices", { scope, key });
  };
  const allSettled = ({ urls }) =>
    until(async () => (await Promise.all(urls.map(unsettledOn))).every((count) => count === 0));

  test.each(["SIGTERM", "SIGKILL"])(
    "has its last entry on every node after a %s",
    async (signal) => {
      const fleet = await start();
      const server = await fleet.addServer();
      await assignEach(connect(server), ["i1", "i2", "i3"]);
      await server.stop(signal);
      // The next server is never asked for the sequence.
      if (signal === "SIGKILL") await fleet.onNewServer(() => allSettled(fleet));
      for (const url of fleet.urls) expect(await keysOn(url)).toEqual(["i1", "i2", "i3"]);
    },
  );

  test("never gives again a number that a closing caught unsettled, in a scope that nobody names", async () => {
    const fleet = await start();
    const [, , survivor] = fleet.urls;
    await Promise.all(fleet.urls.map((url) => seedScopes(url, "invoices", 1, 2)));
    await fleet.setUrls([survivor]);
    await fleet.command("node", "remove", "1", "2", "--force", "--yes");
    const { client } = await fleet.serve();
    const list = async () =>
      inBrief(await ledgerOf(client, "invoices", { scope: "tenant-1" })).slice(1);
    expect(await list()).toEqual(["tenant-1 2 lost"]);
    await client.admin.advanceNumbers("invoices", [], { reopen: true, confirmJump: true });
    await assignEach(client, ["new"], "tenant-1");
    expect(await list()).toEqual(["tenant-1 2 lost", "tenant-1 3 new"]);
    await allSettled(fleet);
    const lost = await sql(
      survivor,
      "SELECT scope, number::integer FROM ticketd.entries WHERE kind = 'lost'",
    );
    expect(lost).toEqual(expect.arrayContaining([{ scope: "tenant-2", number: 2 }]));
  });

  test("fails a read that meets two entries, names both nodes, and serves the other scopes", async () => {
    const fleet = await start();
    const [a, b] = fleet.urls;
    const { client } = await fleet.serve({ db: [a, b] });
    await assignEach(client, ["x", "y", "z"], "acme");
    await sql(b, "UPDATE ticketd.entries SET key = 'forged' WHERE number = 1");
    const { message } = await ledgerOf(client, "invoices").catch((error) => error);
    for (const part of [
      "conflict",
      '"acme"',
      '"x"',
      '"forged"',
      ...[a, b].map((url) => new URL(url).pathname),
    ])
      expect(message).toContain(part);
    expect(await client.assign("invoices", { scope: "globex", key: "x" })).toMatchObject({
      number: 1n,
    });
  });

  test("keeps no large proposal of a scope at rest, and reads no more for a page than the page holds", async () => {
    const fleet = await start();
    const server = await fleet.serve();
    const [scopes, keys] = [20, 300];
    for (let scope = 0; scope < scopes; scope++)
      await times(keys, (key) =>
        server.client.assign("invoices", { scope: `s${scope}`, key: `k${key}` }),
      );
    await allSettled(fleet);
    const [url] = fleet.urls;
    const [{ bytes }] = await sql(
      url,
      "SELECT max(pg_column_size(proposal)) AS bytes FROM ticketd.scopes",
    );
    expect(bytes).toBeLessThan(400);

    // Every entry that the node sends passes through one of these.
    await sql(
      url,
      `CREATE SEQUENCE ticketd.sent; ALTER FUNCTION ticketd.unless_too_old RENAME TO uncounted;
       CREATE FUNCTION ticketd.unless_too_old(request jsonb, answer jsonb) RETURNS jsonb LANGUAGE sql AS $$
         SELECT count(nextval('ticketd.sent')) FROM regexp_matches(answer::text, '"assigned"', 'g');
         SELECT ticketd.uncounted(request, answer) $$`,
    );
    const pair = await fleet.serve({ db: fleet.urls.slice(0, 2) });
    expect(await ledgerOf(pair.client, "invoices")).toHaveLength(scopes * keys);
    const [{ sent }] = await sql(url, "SELECT last_value::integer AS sent FROM ticketd.sent");
    expect(sent / (scopes * keys)).toSatisfy((ratio) => ratio >= 1 && ratio < 1.2);
  });
});
