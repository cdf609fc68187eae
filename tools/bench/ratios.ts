// ticketd's rates, each beside a peer's or a floor's.
import { writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Fleet } from "../../test/support/fleet.js";
import { idsIn, post } from "../../test/support/http.js";
import { stubsOf } from "../../test/support/in-process.js";
import { programs } from "../../test/support/programs.js";
import { freePort } from "../../test/support/resources.js";
import { chartOf } from "./chart.js";
import { awaited, bare } from "./counters.js";
import { h2load, http1Load } from "./h2load.js";
import {
  clientOf,
  closedLoop,
  compare,
  inTurn,
  MAX_MEMORY_MB,
  orderCheck,
  ratesInTurn,
  repeatCheck,
  report,
} from "./measure.js";
import { startFloor, startIncr, startNextval } from "./peers.js";

const SNOWFLAKE_LIMIT = 4_096_000;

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

/** A caller beside h2load reads a sample of the IDs, on the floor too so that the load is equal. */
function sampled(run, sample, check) {
  return async () => {
    const [rate, ids] = await Promise.all([run(), sleep(100).then(sample)]);
    ids.forEach(check);
    return rate;
  };
}

export async function ratios({ rounds, chart, only }) {
  const fleet = await Fleet.start({ servers: 2 });
  const rest = { address: `127.0.0.1:${await freePort()}` };
  const server = await fleet.addServer(["--rest-listen", rest.address]);
  const client = clientOf(server);
  const nextval = await startNextval(fleet.nodes[0]);
  const [floor, httpFloor] = [await startFloor("floor.ts"), await startFloor("http-floor.ts")];
  const incr = programs.redis && (await startIncr());

  const callers = (count, peer, from = client, checkOf = orderCheck) =>
    peer &&
    [() => from.next("orders"), peer].map((call) => () => closedLoop(count, call, checkOf()));
  const onThree = (count) => callers(count, incr, clientOf(...fleet.servers), repeatCheck);
  const checkOn = (target) => ([floor, httpFloor].includes(target) ? () => {} : orderCheck());
  const loaded = (load) =>
    programs.h2load &&
    [server, floor].map((target) => {
      const request = { sequence: "orders", ...load };
      const { call } = stubsOf(target);
      const sample = () =>
        call(load.count ? "nextBatch" : "next", request).then(({ id, ids = [id] }) => ids);
      return sampled(h2load(target, request), sample, checkOn(target));
    });
  const overHttp = (load, path = "/v1/next/orders") =>
    programs.h2load &&
    [rest, httpFloor].map((target) => {
      const run = http1Load(`http://${target.address}${path}`, load);
      return sampled(run, () => post(target.address, path).then(idsIn), checkOn(target));
    });
  const rows = [
    ["client.next(), one caller", "Postgres nextval", "", () => callers(1, nextval)],
    ["client.next(), one caller", "a grpc-js stream floor", 0.7, () => callers(1, streamOn(floor))],
    ["client.next(), 64 callers", "Redis INCR", 1.5, () => callers(64, incr)],
    ["client.next(), 1,000 callers", "Redis INCR", 5, () => callers(1000, incr)],
    ["64 callers, three servers", "Redis INCR", "", () => onThree(64)],
    ["1,000 callers, three servers", "Redis INCR", "", () => onThree(1000)],
    ["await prefetch.next()", "an awaited counter", "", () => awaited(client.prefetch("orders"))],
    ["prefetch.tryNext()", "a bare counter", "", () => bare(client.prefetch("orders"))],
    [
      "unary Next, from h2load",
      "the grpc-js floor",
      0.7,
      () => loaded({ calls: 10_000, atOnce: 64 }),
    ],
    [
      "one ID over HTTP, from h2load",
      "the node:http floor",
      0.9,
      () => overHttp({ calls: 30_000, atOnce: 64 }),
    ],
    [
      "NextBatch of 10,000, from h2load",
      "ts-proto's encoder",
      "",
      () => loaded({ count: 10_000, calls: 800, atOnce: 16 }),
    ],
    [
      "Snowflake for 10 s",
      "the layout's limit",
      "",
      () => [() => sustainedSnowflake(client), () => SNOWFLAKE_LIMIT],
      (rounds, sides) => inTurn(rounds, sides, { warmUp: false }),
    ],
  ];

  const results = [];
  for (const [work, peer, bar, sidesOf, measure = ratesInTurn] of rows.filter(([work]) =>
    work.includes(only),
  )) {
    const sides = sidesOf();
    results.push({
      work,
      peer,
      bar,
      ...(sides && compare(...(await measure(rounds, sides)))),
    });
  }
  if (chart) writeFileSync(chart, chartOf(results.filter(({ ours }) => ours)));
  const fast = report(
    "IDs a second",
    ["work", "ticketd", "beside", "its rate", "ratio", "its spread", "bar"],
    results.map(({ work, peer, bar, ours, theirs, ratio, spread }) =>
      ours
        ? [work, ours, peer, theirs, ratio, spread, bar, bar && ratio >= bar]
        : [work, "", peer, "", "", "", bar, "missing: apt-get install redis-server nghttp2-client"],
    ),
  );
  const peakMb = server.memoryMb("VmHWM");
  const row = [`peak memory, MB (under ${MAX_MEMORY_MB})`, peakMb, peakMb < MAX_MEMORY_MB];
  return (
    report("The server, with the image's options for Node, through all of that", ["", ""], [row]) &&
    fast
  );
}
