// ticketd's rates, each beside a peer's or a floor's.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Redis } from "ioredis";
import pg from "pg";
import { Fleet } from "../support/fleet.js";
import { stubsOf } from "../support/in-process.js";
import { sql } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { defer, freePort, launch, launchScript, until } from "../support/resources.js";
import { chartOf } from "./chart.js";
import { awaited, bare } from "./counters.js";
import { h2load } from "./h2load.js";
import { clientOf, closedLoop, inTurn, median, orderCheck, report } from "./measure.js";

const SNOWFLAKE_LIMIT = 4_096_000;

async function startNextval({ url }) {
  await sql(url, "CREATE SEQUENCE peer");
  const types = { getTypeParser: () => BigInt };
  const pool = new pg.Pool({ connectionString: url, types });
  defer(() => pool.end());
  const query = { name: "next", text: "SELECT nextval('peer') AS id" };
  return async () => (await pool.query(query)).rows[0].id;
}

async function startIncr() {
  const port = await freePort();
  const flags = ["--bind", "127.0.0.1", "--port", String(port), "--save", "", "--appendonly", "no"];
  const server = launch(programs.redis, flags);
  await until(() => server.stdout.includes("Ready to accept"));
  const redis = new Redis({ port, host: "127.0.0.1", enableAutoPipelining: true });
  defer(() => redis.disconnect());
  return () => redis.incr("peer");
}

async function startFloor() {
  const address = `127.0.0.1:${await freePort()}`;
  const floor = launchScript(join(import.meta.dirname, "floor.ts"), [address]);
  await until(() => floor.stdout.includes("listening"));
  return { address };
}

/** One request at a time on a bare stream. The floor's answer is constant, so this counts instead. */
function streamOn(floor) {
  const stream = stubsOf(floor, undefined, { "grpc.enable_channelz": 0 }).ids.streamBlocks();
  let [answer, count] = [undefined, 0n];
  stream.on("error", () => {}).on("data", () => answer((count += 1n)));
  return () =>
    new Promise((resolve) => {
      answer = resolve;
      stream.write({ sequence: "orders", count: 1 });
    });
}

/** Timed from after the first second, in which a server may run ahead of its clock. */
async function sustainedSnowflake(client) {
  const check = orderCheck();
  const drawFor = async (forMs) => {
    const startedMs = performance.now();
    let count = 0;
    for (; performance.now() - startedMs < forMs; count += 10_000) {
      (await client.nextBatch("default", 10_000)).forEach(check);
    }
    return (1000 * count) / (performance.now() - startedMs);
  };
  await drawFor(2000);
  return drawFor(10_000);
}

export async function ratios({ rounds, chart, only }) {
  const fleet = await Fleet.start({ servers: 1 });
  const [server] = fleet.servers;
  const client = clientOf(server);
  const [nextval, floor] = [await startNextval(fleet.nodes[0]), await startFloor()];
  const incr = programs.redis && (await startIncr());

  const callers = (count, peer) =>
    peer && [() => client.next("orders"), peer].map((call) => () => closedLoop(count, call));
  /** A caller beside h2load reads a sample of the IDs, on the floor too so that the load is equal. */
  const loaded = (load) =>
    programs.h2load &&
    [server, floor].map((target) => {
      const run = h2load(target, { sequence: "orders", ...load });
      const { call } = stubsOf(target);
      const check = target === server ? orderCheck() : () => {};
      return async () => {
        const [rate, { id, ids = [id] }] = await Promise.all([
          run(),
          sleep(100).then(() =>
            call(load.count ? "nextBatch" : "next", { sequence: "orders", ...load }),
          ),
        ]);
        ids.forEach(check);
        return rate;
      };
    });
  const rows = [
    ["client.next(), one caller", "Postgres nextval", 1.5, () => callers(1, nextval)],
    ["client.next(), one caller", "a grpc-js stream floor", "", () => callers(1, streamOn(floor))],
    ["client.next(), 64 callers", "Redis INCR", 3, () => callers(64, incr)],
    ["client.next(), 1,000 callers", "Redis INCR", 7, () => callers(1000, incr)],
    ["await prefetch.next()", "an awaited counter", 0.85, () => awaited(client.prefetch("orders"))],
    ["prefetch.tryNext()", "a bare counter", 0.75, () => bare(client.prefetch("orders"))],
    [
      "unary Next, from h2load",
      "the grpc-js floor",
      0.9,
      () => loaded({ calls: 40_000, atOnce: 64 }),
    ],
    [
      "NextBatch of 10,000, from h2load",
      "ts-proto's encoder",
      3,
      () => loaded({ count: 10_000, calls: 4000, atOnce: 16 }),
    ],
    [
      "Snowflake for 10 s",
      "the layout's limit",
      0.97,
      () => [() => sustainedSnowflake(client), () => SNOWFLAKE_LIMIT],
    ],
  ];

  const results = [];
  for (const [work, peer, target, sidesOf] of rows.filter(([work]) => work.includes(only))) {
    const sides = sidesOf();
    const [ours, theirs] = sides ? (await inTurn(rounds, sides)).map(median) : [];
    results.push({ work, peer, target, ours, theirs, ratio: ours / theirs });
  }
  if (chart) writeFileSync(chart, chartOf(results.filter(({ ours }) => ours)));
  return report(
    "IDs a second",
    ["work", "ticketd", "beside", "its rate", "ratio", "target"],
    results.map(({ work, peer, target, ours, theirs, ratio }) =>
      ours
        ? [work, ours, peer, theirs, ratio, target, target && ratio >= target]
        : [work, "", peer, "", "", target, "missing: apt-get install redis-server nghttp2-client"],
    ),
  );
}
