// States of a cluster of three nodes, of which the third has a Postgres of its own. A name ends in the
// codes of its problems. A row has the cause, what is then shown, and the commands that are printed.
// A cause may resolve to the step that the text asks for before its command.
import { times } from "./fleet.js";
import { fence, nodeRow } from "./nodes.js";
import { sql } from "./postgres.js";
import { defer } from "./resources.js";
import { mustTicketd } from "./ticketd.js";

export const SEQUENCES = [
  { name: "orders", autoIncrement: { max: 500_000n } },
  { name: "coupons", ordered: { max: 100n } },
  { name: "invoices", gapless: { max: 5n } },
];

const asAdmin = (url) => url.replace(/ticketd:.*@/, "postgres@");
const admit = (url, allowed) =>
  sql(
    asAdmin(url).replace(/\w+$/, "postgres"),
    `ALTER DATABASE ${url.split("/").at(-1)} ALLOW_CONNECTIONS ${allowed}`,
  );
const shut = (url) => admit(url, false);
const onEach = (urls, statement) => Promise.all(urls.map((url) => sql(url, statement)));
const through = (work) => (_, fleet) => fleet.onNewServer(work);
const inCheckOnly = (check) => ({ page: null, check });
const markBelowCeiling = (urls, left) =>
  onEach(
    urls,
    `INSERT INTO ticketd.marks SELECT name, 1, granted_ceiling - ${left} FROM ticketd.sequences WHERE name = 'orders'`,
  );
const retireRounds = ({ admin }) =>
  Promise.all(["coupons", "invoices"].map((name) => admin.updateSequence(name, { retired: true })));

async function forceOut([, b, c], fleet) {
  await Promise.all([shut(b), shut(c)]);
  await fleet.setUrls(fleet.urls.slice(0, 1));
  await fleet.command("node", "remove", "2", "3", "--force");
}

export const STATES = {
  "a standby is listed (standby)": [
    async ([a, b, c], fleet) => {
      const standby = await fleet.nodes[2].replicate();
      await fleet.setUrls([a, b, standby.urlOf(c.split("/").at(-1))]);
      return () => sql(standby.adminUrl, "SELECT pg_promote()");
    },
    /is a standby/,
    ["node recover 3"],
  ],
  "a node has restarted (unconfirmed)": [
    async (_, fleet) => {
      await fleet.nodes[2].stop();
      await fleet.nodes[2].start();
    },
    { page: /not yet confirmed/, check: /^ok/ },
    ["node resume 3", "node recover 3"],
  ],
  "a migration has missed a node (old-schema, schema-behind)": [
    ([, , c]) =>
      sql(
        c,
        "DELETE FROM ticketd.schema_versions WHERE version = (SELECT max(version) FROM ticketd.schema_versions)",
      ),
    /older schema|behind another node/,
    ["migrate"],
  ],
  "fsync is off (no-fsync)": [
    async (_, { nodes }) => {
      await nodes[2].set("fsync", "off");
      defer(() => nodes[2].set("fsync", "on"));
    },
    /fsync=off/,
    ["node trust 3"],
  ],
  "the timeline is hidden (no-timeline)": [
    ([, , c]) => sql(asAdmin(c), "REVOKE EXECUTE ON FUNCTION pg_walfile_name FROM PUBLIC"),
    /promotion would go unseen/,
    ["node trust 3"],
  ],
  "a node has lost commits (forgetful)": [
    ([, b]) => sql(b, "INSERT INTO ticketd.marks VALUES ('orders', 1, 7)"),
    // A server compares a node with its peers only after a restart, which this one has not had.
    inCheckOnly(/has lost commits/),
    ["node recover 1"],
  ],
  "the lists of nodes differ (other-membership)": [
    ([, , c]) => sql(c, `UPDATE ticketd.node SET membership = membership || '{"step": 6}'`),
    inCheckOnly(/different list of nodes/),
    ["node recover 3"],
  ],
  "a recovery was cut short (recovering)": [
    async ([a, b, c]) => {
      const { node_id, membership } = await nodeRow(c);
      const half = {
        ...membership,
        version: membership.version + 2,
        members: membership.members.slice(0, 2),
        recovering: [{ offset: 3, nodeIds: [node_id], watched: false }],
      };
      await onEach([a, b], `UPDATE ticketd.node SET membership = '${JSON.stringify(half)}'`);
    },
    /is being recovered/,
    ["node recover 3"],
  ],
  "an old node runs beside a restored cluster (rival)": [
    async ([a, b], fleet) => {
      await fleet.onNewServer(retireRounds);
      await fence(a);
      const urls = [a, ...(await times(2, () => fleet.nodes[0].createDatabase()))];
      const targets = urls.map((url, at) => `${at + 1}=${url}`);
      await mustTicketd(["node", "recover", ...targets, "--keep-cluster-id"]);
      await fleet.setUrls([...urls, b]);
    },
    /before and after a restore/,
    ["node remove OFFSET --force"],
  ],
  "every node was restored (names-held)": [
    async (urls, fleet) => {
      await fleet.onNewServer(retireRounds);
      await Promise.all(urls.map(fence));
      await fleet.command("node", "recover", "1", "2", "3");
    },
    /new names are held/,
    ["sequence allow-new"],
  ],
  "a node holds a date to come (mark-beyond-clocks)": [
    async ([, , c], fleet) => {
      const dated = { name: "tickets", ordered: { dated: { period: 1 } } };
      await fleet.onNewServer(({ admin }) => admin.createSequence(dated));
      await sql(c, "INSERT INTO ticketd.marks VALUES ('tickets', 0, 20991231000001)");
    },
    inCheckOnly(/clocks have not reached/),
    ["node recover 3=URL"],
  ],
  "a template is half added (template-unfinished)": [
    (urls) =>
      onEach(
        urls,
        `INSERT INTO ticketd.changes (sequence, settings) VALUES ('orders',
           '{"revision": 1, "madeUnder": 1, "text": {"template": "A {n}", "pending": true}}')`,
      ),
    inCheckOnly(/is not in use yet/),
    ["sequence update orders --template 'A {n}'"],
  ],
  "a ceiling is near (ceiling-near)": [
    (urls) => markBelowCeiling(urls, 100),
    /close to its ceiling/,
    ["sequence advance orders --past 0"],
  ],
  "a ceiling is met while a node is down (ceiling-reached)": [
    (urls) => markBelowCeiling(urls, 0).then(() => shut(urls[2])),
    /has reached its ceiling/,
    ["node remove 3 --force", "node recover 3=URL"],
  ],
  "a ceiling is far (ceiling-far)": [
    (urls) =>
      onEach(
        urls,
        "UPDATE ticketd.sequences SET proposed_ceiling = 500000, granted_ceiling = 500000 WHERE name = 'orders'",
      ),
    /skip over a quarter/,
    ["migrate", "sequence update orders --max N"],
  ],
  "the worker numbers' node is down (workers-away)": [
    async ([, , c], fleet) => {
      await fleet.onNewServer(({ admin }) => admin.updateSequence("default", { workers: "3,6" }));
      await shut(c);
      return async ({ command }) => command.includes("--workers") && (await admit(c, true));
    },
    /--workers LIST.*That needs every node/,
    ["node remove 3 --force", "node recover 3=URL", "sequence update default --workers LIST"],
  ],
  "a node is down (down)": [
    ([, , c]) => shut(c),
    /does not answer/,
    ["node remove 3 --force", "node recover 3=URL"],
  ],
  "two nodes are down (down)": [
    ([, b, c]) => Promise.all([shut(b), shut(c)]),
    /does not answer/,
    ["node remove 2 3 --force", "node recover 2=URL 3=URL"],
  ],
  "a URL is missing (no-url)": [
    (urls, fleet) => fleet.setUrls(urls.slice(0, 2)),
    /no URL reaches/,
    ["node remove 3 --force", "node recover 3=URL"],
  ],
  "two nodes are fenced (fenced)": [
    ([, b, c]) => Promise.all([fence(b), fence(c)]),
    /is fenced/,
    ["node recover 2 3", "node resume 2 3"],
  ],
  "one is fenced and one is down (fenced)": [
    ([, b, c]) => Promise.all([fence(b), shut(c)]),
    /is fenced/,
    ["node recover 2 3=URL", "node resume 2"],
  ],
  "one is fenced and the others are down (fenced)": [
    ([a, b, c]) => Promise.all([fence(a), shut(b), shut(c)]),
    /is fenced.*First bring back the nodes at offsets 2, 3/,
    [],
  ],
  "every node is fenced (fenced)": [
    (urls) => Promise.all(urls.map(fence)),
    /is fenced/,
    ["node recover 1 2 3", "node resume 1 2 3"],
  ],
  "an update was cut short (update-unfinished)": [
    async ([, , c], fleet) => {
      await fleet.onNewServer(({ admin }) => admin.updateSequence("coupons", { max: 200n }));
      await sql(c, "DELETE FROM ticketd.changes WHERE sequence = 'coupons'");
    },
    inCheckOnly(/has not reached/),
    ["sequence update coupons --max 200"],
  ],
  "a creation was cut short (creation-unfinished)": [
    (urls) => onEach(urls, "UPDATE ticketd.sequences SET serving = false WHERE name = 'coupons'"),
    inCheckOnly(/is unfinished/),
    ["sequence create coupons --strategy ordered --start 1 --max 100"],
  ],
  "an empty database is listed (empty)": [
    async (urls, fleet) => fleet.setUrls([...urls, await fleet.nodes[0].createDatabase()]),
    /is not a ticketd node/,
    ["node add URL"],
  ],
  "a removal was cut short (leaving)": [
    ([, , c]) => sql(c, "UPDATE ticketd.node SET phase = 'leaving'"),
    /half removed/,
    ["node remove 3"],
  ],
  "a node has another definition (definition-differs)": [
    ([, , c]) =>
      sql(
        c,
        `UPDATE ticketd.sequences SET definition = definition || '{"start": "2"}' WHERE name = 'orders'`,
      ),
    inCheckOnly(/another definition/),
    ["node recover 3=URL"],
  ],
  "a range is nearly used up (range-low)": [
    through((client) => client.nextBatch("coupons", 95)),
    /under a tenth/,
    ["sequence update coupons --max N", "sequence retire coupons"],
  ],
  "a range is used up (exhausted)": [
    through((client) => client.nextBatch("coupons", 100)),
    /has reached its maximum/,
    ["sequence update coupons --max N"],
  ],
  "a scope is full (scope-full)": [
    through((client) =>
      times(5, (at) => client.assign("invoices", { scope: "shop", key: `k${at}` })),
    ),
    /scope "shop" .* has reached the maximum/,
    ["sequence update invoices --max N"],
  ],
  "a lowering was cut short (lowering-unfinished)": [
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
  "all worker numbers are one node's (workers-on-one-node)": [
    through(({ admin }) => admin.updateSequence("default", { workers: "1,4,7,10,13,16" })),
    /belong to offset 1/,
    ["sequence update default --workers LIST"],
  ],
  "a majority was lost (closed, scopes-closed)": [
    forceOut,
    /is closed/,
    [
      "sequence advance coupons --past ID --reopen",
      "number import invoices --file CSV --reopen",
      "number advance invoices --file CSV --reopen",
    ],
  ],
};
