// A gapless sequence on three nodes, beside a counter row in one Postgres.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import pg from "pg";
import { Fleet } from "../../test/support/fleet.js";
import { sql } from "../../test/support/postgres.js";
import { defer } from "../../test/support/resources.js";
import { clientOf, closedLoop, compare, median, ratesInTurn, report, spread } from "./measure.js";

/** Each is [callers, scopes, the ratio aimed for]. */
const CASES = [
  [1, 1],
  [64, 1, 2],
  [1000, 1, 4],
  [64, 20_000],
  [1000, 20_000, 0.7],
];
const RACING_CALLERS = 64;

/** Raises the scope's counter and stores the key in one statement, on a pool of ten. */
async function startCounterTable(postgres) {
  const url = await postgres.createDatabase();
  await sql(
    url,
    `CREATE TABLE counters (scope text PRIMARY KEY, last bigint NOT NULL);
     CREATE TABLE numbers (scope text, key text, number bigint NOT NULL, PRIMARY KEY (scope, key), UNIQUE (scope, number))`,
  );
  const pool = new pg.Pool({ connectionString: url, types: { getTypeParser: () => BigInt } });
  defer(() => pool.on("error", () => {}).end());
  const text = `WITH next AS (
    INSERT INTO counters VALUES ($1, 1) ON CONFLICT (scope) DO UPDATE SET last = counters.last + 1 RETURNING last
  ) INSERT INTO numbers SELECT $1, $2, last FROM next RETURNING number`;
  return async (scope, key) =>
    (await pool.query({ name: "assign", text, values: [scope, key] })).rows[0].number;
}

/** A turn of callers with new keys. After each turn, every scope must have given exactly 1 to N. */
function turnOf(callers, scopes, prefix, assign) {
  const [counts, given] = [new Map(), new Map()];
  const call = async () => {
    const scope = `${prefix}${Math.floor(Math.random() * scopes)}`;
    return [scope, await assign(scope, randomUUID())];
  };
  const check = ([scope, number]) => {
    if (!given.has(scope)) given.set(scope, []);
    given.get(scope).push(Number(number));
  };
  check.finish = () => {
    for (const [scope, numbers] of given) {
      const before = counts.get(scope) ?? 0;
      const inTurn = numbers.sort((a, b) => a - b).every((n, at) => n === before + at + 1);
      assert(inTurn, `scope ${scope} gave ${numbers} after ${before}`);
      counts.set(scope, before + numbers.length);
    }
    given.clear();
  };
  return () => closedLoop(callers, call, check);
}

const assignerOf = (client) => async (scope, key) =>
  (await client.assign("invoices", { scope, key })).number;

async function rates(fleet, rounds) {
  const sides = [assignerOf(clientOf(fleet.servers[0])), await startCounterTable(fleet.nodes[0])];
  const rows = [];
  for (const [callers, scopes, aim = ""] of CASES) {
    const turns = sides.map((assign) => turnOf(callers, scopes, `${rows.length}-`, assign));
    const { ours, theirs, ratio, spread } = compare(...(await ratesInTurn(rounds, turns)));
    rows.push([callers, scopes, ours, theirs, ratio, spread, aim, ""]);
  }
  return report(
    "Gapless numbers a second, from client.assign(). A gap or a failed call would have ended the run",
    ["callers", "scopes", "ticketd", "a counter table", "ratio", "its spread", "aim"],
    rows,
  );
}

/** A client keeps a scope on one server. Here each knows only one, so the servers race. */
async function racing(fleet, rounds) {
  const assigners = fleet.servers.map((server) => assignerOf(clientOf(server)));
  let turn = 0;
  const goingRound = (scope, key) => assigners[turn++ % assigners.length](scope, key);
  const rows = [];
  for (const scopes of [1, 20_000]) {
    const racers = turnOf(RACING_CALLERS, scopes, `race${scopes}-`, goingRound);
    const [perSecond] = await ratesInTurn(rounds, [racers]);
    rows.push([scopes, median(perSecond), spread(perSecond), ""]);
  }
  return report(
    `Three servers racing, with ${RACING_CALLERS} callers that go round them`,
    ["scopes", "numbers a second", "its spread"],
    rows,
  );
}

export async function gapless({ rounds }) {
  const sequences = [{ name: "invoices", gapless: {} }];
  const fleet = await Fleet.start({ nodes: 3, sequences, settings: { shared_buffers: "128MB" } });
  return [await rates(fleet, rounds), await racing(fleet, rounds)].every(Boolean);
}
