// Each command that the page or `check` prints is run in the state that printed it, made anew.
import { beforeAll, describe, expect, test } from "vitest";
import { curesOf, gistOf, runCure } from "../support/cures.js";
import { Fleet, times } from "../support/fleet.js";
import { fence } from "../support/nodes.js";
import { Postgres, sql } from "../support/postgres.js";
import { programs } from "../support/programs.js";

describe.skipIf(!programs.postgres)("every cure runs as printed", () => {
  let host;
  beforeAll(async () => void (host = await Postgres.create()));

  const shut = (url) =>
    sql(host.adminUrl, `ALTER DATABASE ${url.split("/").at(-1)} ALLOW_CONNECTIONS false`);
  const onEach = (urls, statement) => Promise.all(urls.map((url) => sql(url, statement)));
  const through = (work) => (_, fleet) => fleet.onNewServer(work);
  const inCheckOnly = (check) => ({ page: null, check });
  const forceOut = async ([, b, c], fleet) => {
    await Promise.all([shut(b), shut(c)]);
    await fleet.setUrls(fleet.urls.slice(0, 1));
    await fleet.command("node", "remove", "2", "3", "--force");
  };

  const STATES = {
    "a node is down": [
      ([, , c]) => shut(c),
      /does not answer/,
      ["node remove 3 --force", "node recover 3=URL"],
    ],
    "two nodes are down": [
      ([, b, c]) => Promise.all([shut(b), shut(c)]),
      /does not answer/,
      ["node remove 2 3 --force", "node recover 2=URL 3=URL"],
    ],
    "a URL is missing": [
      (urls, fleet) => fleet.setUrls(urls.slice(0, 2)),
      /no URL reaches/,
      ["node remove 3 --force", "node recover 3=URL"],
    ],
    "two nodes are fenced": [
      ([, b, c]) => Promise.all([fence(b), fence(c)]),
      /is fenced/,
      ["node recover 2 3", "node resume 2 3"],
    ],
    "one is fenced and one is down": [
      ([, b, c]) => Promise.all([fence(b), shut(c)]),
      /is fenced/,
      ["node recover 2 3=URL", "node resume 2"],
    ],
    "one is fenced and the others are down": [
      ([a, b, c]) => Promise.all([fence(a), shut(b), shut(c)]),
      /is fenced.*First bring back the nodes at offsets 2, 3/,
      [],
    ],
    "every node is fenced": [
      (urls) => Promise.all(urls.map(fence)),
      /is fenced/,
      ["node recover 1 2 3", "node resume 1 2 3"],
    ],
    "an update was cut short": [
      async ([, , c], fleet) => {
        await fleet.onNewServer(({ admin }) => admin.updateSequence("coupons", { max: 200n }));
        await sql(c, "DELETE FROM ticketd.changes WHERE sequence = 'coupons'");
      },
      inCheckOnly(/has not reached/),
      ["sequence update coupons --max 200"],
    ],
    "a creation was cut short": [
      (urls) => onEach(urls, "UPDATE ticketd.sequences SET serving = false WHERE name = 'coupons'"),
      inCheckOnly(/is unfinished/),
      ["sequence create coupons --strategy ordered --start 1 --max 100"],
    ],
    "an empty database is listed": [
      async (urls, fleet) => fleet.setUrls([...urls, await host.createDatabase()]),
      /is not a ticketd node/,
      ["node add URL"],
    ],
    "a removal was cut short": [
      ([, , c]) => sql(c, "UPDATE ticketd.node SET phase = 'leaving'"),
      /half removed/,
      ["node remove 3"],
    ],
    "a node has another definition": [
      ([, , c]) =>
        sql(
          c,
          `UPDATE ticketd.sequences SET definition = definition || '{"start": "2"}' WHERE name = 'orders'`,
        ),
      inCheckOnly(/another definition/),
      ["node recover 3=URL"],
    ],
    "a range is nearly used up": [
      through((client) => client.nextBatch("coupons", 95)),
      /under a tenth/,
      ["sequence update coupons --max N", "sequence retire coupons"],
    ],
    "a range is used up": [
      through((client) => client.nextBatch("coupons", 100)),
      /has reached its maximum/,
      ["sequence update coupons --max N"],
    ],
    "a scope is full": [
      through((client) =>
        times(5, (at) => client.assign("invoices", { scope: "shop", key: `k${at}` })),
      ),
      /scope "shop" .* has reached the maximum/,
      ["sequence update invoices --max N"],
    ],
    "a lowering was cut short": [
      (urls) =>
        onEach(
          urls,
          `UPDATE ticketd.sequences SET granted_ceiling = 0 WHERE name = 'orders';
           INSERT INTO ticketd.changes (sequence, ceiling_stage) VALUES ('orders', 1)
             ON CONFLICT (sequence) DO UPDATE SET ceiling_stage = 1`,
        ),
      /lowering of its ceiling was cut short/,
      ["migrate"],
    ],
    "all worker numbers are one node's": [
      through(({ admin }) => admin.updateSequence("default", { workers: "1,4,7,10,13,16" })),
      /belong to offset 1/,
      ["sequence update default --workers LIST"],
    ],
    "a majority was lost": [
      forceOut,
      /is closed/,
      [
        "sequence advance coupons --past ID --reopen",
        "number import invoices --file CSV --reopen",
        "number advance invoices --file CSV --reopen",
      ],
    ],
  };

  const SEQUENCES = [
    "orders",
    { name: "coupons", ordered: { max: 100n } },
    { name: "invoices", gapless: { max: 5n } },
  ];

  test.each(Object.keys(STATES))("when %s", { timeout: 240_000 }, async (name) => {
    const [cause, problem, expected] = STATES[name];
    for (let at = 0, count = 1; at < count; at++) {
      const fleet = await Fleet.within([host, host, host], { sequences: SEQUENCES });
      await cause(fleet.urls, fleet);
      const cures = await curesOf(fleet, problem);
      expect(new Set(cures.map(gistOf))).toEqual(new Set(expected));
      count = cures.length;
      const ordered = cures.toSorted((a, b) => gistOf(a).localeCompare(gistOf(b)));
      if (count > 0) await runCure(ordered[at], host);
      await fleet.stopServers();
    }
  });
});
