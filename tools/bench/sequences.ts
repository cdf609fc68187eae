// What it costs a server to have many sequences, in use and idle. Half are of each strategy.
import { setTimeout as sleep } from "node:timers/promises";
import { Fleet, times } from "../../test/support/fleet.js";
import { stubsOf } from "../../test/support/in-process.js";
import { Proxy } from "../../test/support/proxy.js";
import { dbFlags, ServerProcess } from "../../test/support/ticketd.js";
import { compare, inTurn, MAX_MEMORY_MB, orderCheck, report } from "./measure.js";

const COUNTS = [1000, 10_000];
const CALLS_A_ROUND = 20_000;
/** A reserve grows with the time in use, so refills thin out. */
const SETTLE_MS = 120_000;
const IDLE_SPAN_S = 30;

/** Runs `act(0)` to `act(count - 1)`, 32 at once. */
async function each(count, act) {
  let next = 0;
  await times(32, async () => {
    while (next < count) await act(next++);
  });
}

/** Gives a function that makes unary calls, going round the first `count` sequences. */
function callerOf(server, count) {
  const { call } = stubsOf(server);
  const checks = Array.from({ length: count }, orderCheck);
  return (calls) =>
    each(calls, async (n) =>
      checks[n % count]((await call("next", { sequence: `s${n % count}` })).id),
    );
}

async function inUse(fleet, rounds) {
  const servers = await times(COUNTS.length, () => fleet.addServer());
  const callers = servers.map((server, at) => callerOf(server, COUNTS[at]));
  for (const [at, caller] of callers.entries()) await caller(COUNTS[at]);
  await sleep(SETTLE_MS);
  const sides = servers.map((server, at) => async () => {
    const cpuSeconds = () => server.metric("process_cpu_seconds_total");
    const before = await cpuSeconds();
    await callers[at](CALLS_A_ROUND);
    return (1e6 * ((await cpuSeconds()) - before)) / CALLS_A_ROUND;
  });
  const [fewUs, manyUs] = await inTurn(rounds, sides);
  const cpu = compare(manyUs, fewUs);
  const memoryMb = servers.map((server) => server.memoryMb("VmHWM"));
  await Promise.all(servers.map((server) => server.kill()));
  return [
    ["server CPU a call, refills included, µs", cpu.theirs, cpu.ours, cpu.spread, ""],
    [`peak memory, MB (under ${MAX_MEMORY_MB})`, ...memoryMb, "", memoryMb[1] < MAX_MEMORY_MB],
  ];
}

async function idle(fleet) {
  const { nodes } = fleet;
  // Another server would write some of the pulses.
  await fleet.stopServers();
  const proxies = await Promise.all(nodes.map(({ port }) => Proxy.start(port)));
  const urls = nodes.map((node, at) => node.urlOf("ids", proxies[at].port));
  const server = await ServerProcess.start(["serve", ...dbFlags(urls), "--reserve-ahead", "10s"]);
  const bytesASecond = async (count) => {
    await callerOf(server, count)(count);
    const sent = () => proxies.reduce((sum, proxy) => sum + proxy.bytes.requests, 0);
    // Until the sequences are no longer warm, and the pool has closed its spare connections.
    await sleep(25_000);
    const before = sent();
    await sleep(IDLE_SPAN_S * 1000);
    return (sent() - before) / IDLE_SPAN_S;
  };
  // A heartbeat carries a receipt once its node has granted anything, so both sides have drawn.
  const rates = [await bytesASecond(20), await bytesASecond(COUNTS[0])];
  return [["bytes a second to Postgres", ...rates, ""]];
}

export async function sequences({ rounds }) {
  const fleet = await Fleet.start({ servers: 1 });
  await each(COUNTS[1], (n) =>
    fleet.client.admin.createSequence({
      name: `s${n}`,
      [n % 2 ? "snowflake" : "autoIncrement"]: {},
    }),
  );
  return [
    report(
      "Sequences in use",
      ["", "1,000", "10,000", "spread of the ratio"],
      await inUse(fleet, rounds),
    ),
    report("Sequences that sit idle", ["", "20", "1,000"], await idle(fleet)),
  ].every(Boolean);
}
