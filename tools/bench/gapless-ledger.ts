// A gapless sequence of a million scopes and two million entries: a call, a list and a recovery.
// LEDGER_SCOPES sets another size.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { Fleet } from "../../test/support/fleet.js";
import { seedScopes } from "../../test/support/ledgers.js";
import { sql } from "../../test/support/postgres.js";
import { defer, mustRun } from "../../test/support/resources.js";
import { ADMIN_TOKEN, BIN, dbFlags, ENV } from "../../test/support/ticketd.js";
import { clientOf, closedLoop, compare, ratesInTurn, report, waitsDuring } from "./measure.js";

const SCOPES = Number(process.env.LEDGER_SCOPES ?? 1_000_000);
const MAX_COST_RATIO = 2;
const MAX_COMMAND_MB = 300;
const CALLS_A_SECOND = 100;
export const SETTINGS = { shared_buffers: "128MB", max_wal_size: "1GB" };

/** The server starts last, so that it finds nodes which are level. */
async function fleetOf(scopes) {
  const sequences = [{ name: "invoices", gapless: {} }];
  const fleet = await Fleet.start({ nodes: 3, servers: 1, sequences, settings: SETTINGS });
  await fleet.stopServers();
  await Promise.all(fleet.urls.map((url) => seedScopes(url, "invoices", 1, scopes)));
  const ends = await Promise.all(
    fleet.urls.map((url) =>
      sql(url, "SELECT node_id, stamp, instance FROM ticketd.node, ticketd.journal"),
    ),
  );
  const cursors = Object.fromEntries(
    ends.map(([{ node_id, instance }]) => [node_id, { stamp: 1, instance }]),
  );
  for (const { url, adminUrl } of fleet.nodes) {
    await sql(url, "UPDATE ticketd.ledgers SET cursors = $1", [cursors]);
    await sql(url, "VACUUM ticketd.scopes, ticketd.entries");
    await sql(adminUrl, "CHECKPOINT");
  }
  await fleet.startServers();
  const client = clientOf(...fleet.servers);
  const assign = async () => {
    const scope = `tenant-${1 + Math.floor(Math.random() * scopes)}`;
    const { number } = await client.assign("invoices", { scope, key: randomUUID() });
    assert(number > 2n, `${scope} gave ${number} again`);
    fleet.assigned++;
  };
  return Object.assign(fleet, { assign, assigned: 0 });
}

/** Runs a command, and counts its lines without keeping them. */
export async function measured(args) {
  const child = spawn(process.execPath, [BIN, ...args], {
    env: { ...ENV, TICKETD_TOKEN: ADMIN_TOKEN },
    stdio: ["ignore", "pipe", "inherit"],
  });
  defer(() => child.kill("SIGKILL"));
  const seen = { lines: 0, peakMb: 0 };
  const startedMs = performance.now();
  child.stdout
    .setEncoding("latin1")
    .on("data", (text) => (seen.lines += text.split("\n").length - 1));
  const timer = setInterval(() => {
    const [, peakKb = 0] =
      /VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, "utf8")) ?? [];
    seen.peakMb = Math.max(seen.peakMb, peakKb / 1024);
  }, 100);
  const [code] = await once(
    child.on("exit", () => clearInterval(timer)),
    "close",
  );
  assert.equal(code, 0, `ticketd ${args[0]} ${args[1]} failed`);
  return { ...seen, seconds: (performance.now() - startedMs) / 1000 };
}

async function bytes({ urls: [url] }) {
  const perRow = (table) =>
    `(SELECT pg_total_relation_size('ticketd.${table}') / count(*) FROM ticketd.${table})::integer`;
  const [{ entry, scope }] = await sql(
    url,
    `SELECT ${perRow("entries")} AS entry, ${perRow("scopes")} AS scope`,
  );
  return report(
    "Bytes on each node, with indexes and keys of 36 characters",
    ["an entry", "a scope"],
    [[entry, scope, ""]],
  );
}

/** Some hosts soon drop idle files from their cache, and would hold only the small ledger's. */
async function setCached({ nodes }, cached) {
  const flags = cached ? ["of=/dev/null", "bs=1M"] : ["iflag=nocache", "count=0"];
  const folders = nodes.map(({ data }) => `${data}/base`);
  await mustRun("find", [...folders, "-size", "+1M", "-exec", "dd", "if={}", ...flags, ";"]);
}

async function costs(large, rounds) {
  const small = await fleetOf(SCOPES / 10);
  const rows = [];
  for (const [callers, cached] of [
    [64, false],
    [1, true],
    [64, true],
  ]) {
    await setCached(small, true);
    await setCached(large, cached);
    const sides = [small, large].map((fleet) => () => closedLoop(callers, fleet.assign, () => {}));
    const { ours, theirs, ratio, spread } = compare(...(await ratesInTurn(rounds, sides)));
    const row = [callers, cached ? "memory" : "disk", ours, theirs, ratio, spread];
    rows.push([...row, cached ? ratio <= MAX_COST_RATIO : ""]);
  }
  await small.stopServers();
  await Promise.all(small.nodes.map((node) => node.stop("immediate")));
  return report(
    `Calls a second, on random scopes. A call may cost ${MAX_COST_RATIO} times as much at ten times the size, with both in memory`,
    [
      "callers",
      "the large one is in",
      `${SCOPES / 10} scopes`,
      `${SCOPES} scopes`,
      "ratio",
      "its spread",
    ],
    rows,
  );
}

async function commands(fleet) {
  const list = await measured([
    "number",
    "list",
    "invoices",
    "--csv",
    "--server",
    fleet.servers[0].address,
  ]);
  assert.equal(list.lines, 1 + 2 * SCOPES + fleet.assigned);

  const target = await fleet.nodes[2].createDatabase();
  const survivors = fleet.urls.slice(0, 2);
  await fleet.setUrls([...survivors, target]);
  let recovery;
  const calls = await waitsDuring(CALLS_A_SECOND, fleet.assign, async () => {
    recovery = await measured(["node", "recover", `3=${target}`, "--yes", ...dbFlags(survivors)]);
  });
  const [{ count }] = await sql(
    target,
    "SELECT count(*)::integer FROM ticketd.scopes WHERE proposal IS NOT NULL",
  );
  assert.equal(count, SCOPES);
  return report(
    `Commands, which must stay under ${MAX_COMMAND_MB} MB, with ${CALLS_A_SECOND} calls a second during the recovery`,
    ["", "seconds", "peak memory, MB", "longest wait, ms", "failed calls"],
    [
      ["number list --csv", list.seconds, list.peakMb, "", "", list.peakMb < MAX_COMMAND_MB],
      [
        "node recover",
        recovery.seconds,
        recovery.peakMb,
        calls.waitMs,
        calls.failed,
        recovery.peakMb < MAX_COMMAND_MB && calls.failed === 0,
      ],
    ],
  );
}

export async function ledger({ rounds }) {
  const fleet = await fleetOf(SCOPES);
  return [await bytes(fleet), await costs(fleet, rounds), await commands(fleet)].every(Boolean);
}
