// Importing, verifying and listing a million rows in 1,000 scopes, and what settling costs.
// BOOKS_ROWS sets another size, a multiple of 10,000.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Fleet, times } from "../../test/support/fleet.js";
import { sql } from "../../test/support/postgres.js";
import { tempDirectory } from "../../test/support/resources.js";
import { measured, SETTINGS } from "./gapless-ledger.js";
import { clientOf, MAX_MEMORY_MB, report } from "./measure.js";

const ROWS = Number(process.env.BOOKS_ROWS ?? 1_000_000);
const FEW_ROWS = ROWS / 10;
const SCOPES = 1000;
const BURST = 1000;
const BUSY_MS = Math.min(8000, ROWS / 5);

function fileOf(rows, scopes) {
  const path = join(tempDirectory(), "invoices.csv");
  const lines = Array.from(
    { length: rows },
    (_, at) => `tenant-${at % scopes},${randomUUID()},${1 + Math.floor(at / scopes)},2026-03-31`,
  );
  writeFileSync(path, ["scope,key,number,date", ...lines].join("\n"));
  return path;
}

async function commands(fleet) {
  const [server] = fleet.servers;
  const client = clientOf(server);
  const number = async (...args) => {
    const seen = await measured(["number", ...args, "--server", server.address]);
    return { ...seen, serverMb: server.memoryMb("VmHWM") };
  };
  const list = async (name) => {
    // So that its peak memory is the list's.
    await server.stop();
    await server.start();
    await client.listNumbersPage(name, { pageSize: 1 });
    const seen = await number("list", name, "--csv");
    assert.equal(seen.lines, 1 + FEW_ROWS);
    return seen;
  };
  const burst = (name, scope) =>
    times(BURST, () => client.assign(name, { scope, key: randomUUID() }));
  for (let at = 0; at < FEW_ROWS / BURST; at++) {
    await Promise.all([burst("one", "tenant"), burst("busy", `tenant-${at}`)]);
  }
  const one = await list("one");
  const runs = [
    ["list --csv", FEW_ROWS, 1, one, ""],
    ["list --csv", FEW_ROWS, FEW_ROWS / BURST, await list("busy"), 2],
  ];
  for (const [name, rows] of Object.entries({ few: FEW_ROWS, many: ROWS })) {
    const file = fileOf(rows, SCOPES);
    for (const verb of ["import", "verify"]) {
      runs.push([verb, rows, SCOPES, await number(verb, name, "--file", file), 3]);
    }
  }
  return report(
    `Commands of \`number\`. A row's cost is beside that of listing one scope; the server must stay under ${MAX_MEMORY_MB} MB`,
    ["", "rows", "scopes", "seconds", "rows a second", "cost", "aim", "command, MB", "server, MB"],
    runs.map(([verb, rows, scopes, { seconds, peakMb, serverMb }, aim]) => [
      ...[verb, rows, scopes, seconds, rows / seconds, seconds / rows / (one.seconds / FEW_ROWS)],
      ...[aim, peakMb, serverMb, serverMb < MAX_MEMORY_MB],
    ]),
  );
}

/** Settling cannot be turned off. A scope's rounds follow each other, so it loses at most this share. */
async function settling(fleet) {
  const client = clientOf(...fleet.servers);
  const [node] = fleet.nodes;
  const totals = async () => {
    const [row] = await sql(
      node.url,
      `SELECT coalesce(sum(calls) FILTER (WHERE funcname = 'accept'), 0)::float AS rounds,
         coalesce(sum(calls) FILTER (WHERE funcname = 'settle'), 0)::float AS settles,
         coalesce(sum(total_time) FILTER (WHERE funcname IN ('settle', 'read_unsettled', 'has_unsettled')), 0) AS ms
       FROM pg_stat_user_functions`,
    );
    return row;
  };
  await node.set("track_functions", "all");
  const rows = [];
  for (const callers of [1, 64]) {
    const before = await totals();
    const endMs = performance.now() + BUSY_MS;
    let numbers = 0;
    await times(callers, async () => {
      for (; performance.now() < endMs; numbers++) {
        await client.assign("settled", { scope: `${callers}`, key: randomUUID() });
      }
    });
    // The last batch is settled, and the connections report their counts as they close.
    await fleet.servers[0].stop();
    await sleep(500);
    const after = await totals();
    await fleet.startServers();
    const [rounds, settles, ms] = Object.keys(after).map((name) => after[name] - before[name]);
    assert(rounds > 0 && settles > 0, "the node counted no calls");
    rows.push([callers, (1000 * numbers) / BUSY_MS, rounds, settles, ms / BUSY_MS, 0.1, ""]);
  }
  await node.set("track_functions", "none");
  return report(
    "One busy scope, and the share of the time that a node spends on settling",
    ["callers", "numbers a second", "rounds", "settles", "share", "aim"],
    rows,
  );
}

export async function books() {
  assert(ROWS > 0 && ROWS % 10_000 === 0, "BOOKS_ROWS is a multiple of 10000");
  const sequences = ["settled", "one", "busy", "few", "many"].map((name) => ({
    name,
    gapless: {},
  }));
  const fleet = await Fleet.start({ nodes: 3, servers: 1, sequences, settings: SETTINGS });
  return [await settling(fleet), await commands(fleet)].every(Boolean);
}
