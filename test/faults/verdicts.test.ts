// Walks through each fault and its cure. At each step `status`, `check`, the metrics and the page
// must give one verdict on each sequence before it is called, and the call must bear that out.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, describe, expect, test, vi } from "vitest";
import { connect, Fleet } from "../support/fleet.js";
import { fence } from "../support/nodes.js";
import { programs } from "../support/programs.js";
import { scrape } from "../support/promtool.js";
import { tempDirectory, until } from "../support/resources.js";
import { UNWRITABLE } from "../support/sickness.js";
import { ticketd } from "../support/ticketd.js";

/** Worker numbers of the offsets 2 and 3 only. */
const workers = Array.from({ length: 30 }, (_, at) => `${3 * at + 2}-${3 * at + 3}`).join();
const SEQUENCES = [
  { name: "events", snowflake: { workers, maxWindow: { seconds: 1n, nanos: 0 } } },
  { name: "orders", autoIncrement: {} },
  { name: "small", autoIncrement: { headroom: 40_000n } },
  { name: "tickets", ordered: {} },
  { name: "coupons", ordered: { max: 1000n } },
  { name: "invoices", gapless: {} },
];
const NAMES = SEQUENCES.map(({ name }) => name);
const each = (valueOf) => Object.fromEntries(NAMES.map((name) => [name, valueOf(name)]));

/** Blocked sequences go by the reason that their calls fail with. */
const stateOf = (verdict = "ok") => (/^[A-Z]/.test(verdict) ? "blocked" : verdict);
const stateIn = (findings) => (name) => {
  const own = findings.filter(({ sequence }) => sequence === name);
  return own.some(({ blocking }) => blocking) ? "blocked" : own.length > 0 ? "warning" : "ok";
};

describe.skipIf(!programs.postgres)("one verdict", () => {
  let [fleet, server, client] = [];
  let keys = 0;

  beforeAll(async () => {
    fleet = await Fleet.start({ nodes: 3, servers: 1, sequences: SEQUENCES });
    [server] = fleet.servers;
    client = connect(server, { timeoutMs: 20_000 });
    await Promise.all(NAMES.map((name) => call(name)));
  });

  function call(name, count = 1) {
    const answer =
      name === "invoices"
        ? client.assign(name, { scope: `tenant-${++keys}`, key: "k" })
        : client.nextBatch(name, count);
    return answer.then(
      () => "served",
      (error) => error.reason,
    );
  }

  async function onMetrics() {
    const series = await scrape(server);
    const is = (state, name) => series.get(`ticketd_sequence_${state}{sequence="${name}"}`) === 1;
    expect([...series.keys()].join()).not.toContain("tenant-");
    return each((name) => ["blocked", "warning"].find((state) => is(state, name)) ?? "ok");
  }

  async function onPage() {
    const html = await (await server.http("/")).text();
    const rows = html.slice(html.indexOf('id="sequences"')).split("</tbody>");
    const states = each((name) => {
      const row = rows.find((one) => one.includes(`<b>${name}</b>`));
      return row.includes("advice bad") ? "blocked" : row.includes("advice") ? "warning" : "ok";
    });
    return { states, tone: /<header[^>]* class="(\w+)"/.exec(html)[1] };
  }

  const status = (...flags) => ticketd(["status", "--server", server.address, ...flags]);

  /** Gives the texts of `status`. With no node, `check` cannot read the sequences. */
  async function expectVerdicts(verdicts, tone, { checkHasNode = true } = {}) {
    const states = each((name) => stateOf(verdicts[name]));
    await vi.waitFor(
      async () => expect([await onMetrics(), await onPage()]).toEqual([states, { states, tone }]),
      { timeout: 30_000, interval: 200 },
    );
    const [shown, checked] = await Promise.all([
      status("--json"),
      fleet.tryCommand("check", "--json"),
    ]);
    const [{ problems, sequences }] = JSON.parse(shown.stdout);
    expect(each(stateIn(problems.items))).toEqual(states);
    if (checkHasNode) expect(each(stateIn(JSON.parse(checked.stdout).findings))).toEqual(states);
    expect([shown.code, checked.code]).toEqual([Number(tone === "bad"), Number(tone !== "good")]);

    const outcomes = await Promise.all(
      NAMES.map(async (name) => {
        const { reason, autoIncrement, snowflake, reserveSeconds } = sequences.find(
          (one) => one.name === name,
        );
        // What is in reserve is still served.
        if (reason && snowflake) await sleep(1000 * reserveSeconds);
        const count = reason ? Number(autoIncrement?.reserved ?? 0) + 1 : 1;
        return [name, reason ?? "served", await call(name, count)];
      }),
    );
    const outcomeOf = (name) => (states[name] === "blocked" ? verdicts[name] : "served");
    expect(outcomes).toEqual(NAMES.map((name) => [name, outcomeOf(name), outcomeOf(name)]));
    return problems.items.map(({ text }) => text).join("\n");
  }

  /** Runs the first command in `advice` that starts so, with a value for its placeholder. */
  async function cure(advice, start, value) {
    const [, command] = new RegExp(`\`ticketd (${start}[^\`]*)\``).exec(advice);
    const args = command.replace(/\b(N|ID|CSV)\b/, value).split(" ");
    const ran = await (args[0] === "node"
      ? ticketd([...args, "--yes"])
      : ticketd([...args, "--server", server.address]));
    expect(ran, command).toMatchObject({ code: 0 });
  }

  test("through each fault and its cure", { timeout: 240_000 }, async () => {
    const [a, b, c] = fleet.nodes;
    const NO_MAJORITY = { tickets: "NO_MAJORITY", coupons: "NO_MAJORITY", invoices: "NO_MAJORITY" };
    const ONE_NODE = { ...NO_MAJORITY, events: "NO_FREE_WORKER" };
    await expectVerdicts({}, "good");

    // A range runs low, and out.
    await client.nextBatch("coupons", 950);
    await expectVerdicts({ coupons: "warning" }, "warn");
    await until(async () => (await call("coupons")) !== "served");
    const exhausted = await expectVerdicts({ coupons: "SEQUENCE_EXHAUSTED" }, "bad");
    await cure(exhausted, "sequence update", 1_000_000);

    // With a node stopped, a ceiling nears and is met.
    await c.stop();
    expect(await expectVerdicts({}, "warn")).toMatch(
      /Start it.*`ticketd node remove 3 --force --db-file /,
    );
    await until(async () => {
      await call("small", 200);
      return (await onMetrics()).small !== "ok";
    });
    expect(await expectVerdicts({ small: "warning" }, "warn")).toContain("close to its ceiling");
    await until(async () => (await call("small", 200)) !== "served");

    // A second one takes no writes.
    const makeWritable = await UNWRITABLE["read-only"](b);
    await expectVerdicts({ ...ONE_NODE, small: "CEILING_REACHED" }, "bad");
    await makeWritable();
    await expectVerdicts({ small: "CEILING_REACHED" }, "bad");
    await c.start();
    await expectVerdicts({}, "good");

    // Every node is down, and a reserve is left.
    await Promise.all(fleet.nodes.map((node) => node.stop()));
    const noNode = { ...NO_MAJORITY, events: "NO_NODE", orders: "NO_NODE", small: "NO_NODE" };
    await expectVerdicts(noNode, "bad", { checkHasNode: false });
    await Promise.all(fleet.nodes.map((node) => node.start()));
    await until(async () =>
      /<b class="warn">unconfirmed/.test(await (await server.http("/")).text()),
    );
    expect(await server.metric("ticketd_node_unconfirmed")).toBeGreaterThan(0);
    await expectVerdicts({}, "good");

    // Two are restored, and their recovery closes what needs a majority.
    await Promise.all([fence(b.url), fence(c.url)]);
    await cure(await expectVerdicts(ONE_NODE, "bad"), "node recover");
    const closed = {
      tickets: "SEQUENCE_CLOSED",
      coupons: "SEQUENCE_CLOSED",
      invoices: "SEQUENCE_CLOSED",
    };
    const advice = await expectVerdicts(closed, "bad");
    await cure(advice, "sequence advance tickets", 5000);
    await cure(advice, "sequence advance coupons", 5000);
    const file = join(tempDirectory(), "last-numbers.csv");
    const rows = Array.from({ length: keys }, (_, at) => `tenant-${at + 1},1\n`);
    writeFileSync(file, `scope,past\n${rows.join("")}`);
    await cure(advice, "number advance invoices", file);
    await expectVerdicts({}, "good");

    // A copy of a node runs beside it.
    const { urls } = fleet;
    const twin = await a.copy();
    await fleet.setUrls([...urls, twin.url]);
    await until(async () => (await scrape(server)).get("ticketd_nodes_in_conflict"));
    expect(await status()).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/^problem: .*cop/m),
    });
    expect((await onPage()).tone).toBe("bad");
    await twin.stop();
    await fleet.setUrls(urls);
    await expectVerdicts({}, "good");
  });
});
