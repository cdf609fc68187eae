// More ordered and gapless sequences in use than far nodes can serve, and how long sequences take to create.
import assert from "node:assert/strict";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Fleet, times } from "../../test/support/fleet.js";
import { launchScript, until } from "../../test/support/resources.js";
import { percentile } from "../../test/support/statistics.js";
import { dbFlags, ServerProcess } from "../../test/support/ticketd.js";
import { clientOf, MAX_MEMORY_MB, report, waitsDuring } from "./measure.js";

const COUNTS = [8, 200, 2000];
const ROUND_TRIP_MS = 60;
const SPAN_MS = 15_000;
/** A refused caller tries again after about this long. */
const RETRY_MS = 3000;
const OTHERS = ["orders", "default"];

/** How each is drawn from. A gapless key is its number, so a call that failed is tried again. */
const DRAWS = {
  ordered: (client, name) => client.next(name),
  gapless: async (client, name, last) =>
    (await client.assign(name, { key: `k${last + 1n}` })).number,
};

/** One caller for each of `count` sequences. `last` has each one's last ID. */
async function measure(server, strategy, count, last) {
  const [client, bystander] = [clientOf(server), clientOf(server)];
  const seen = { served: 0, refused: 0, failed: 0, skipped: 0 };
  const refusalsMs = [0];
  const endMs = performance.now() + SPAN_MS;
  const caller = async (at) => {
    await sleep((RETRY_MS * at) / count);
    while (performance.now() < endMs) {
      const calledMs = performance.now();
      const id = await DRAWS[strategy](client, `${strategy}${at}`, last[at]).catch(
        (error) => error,
      );
      if (typeof id === "bigint") {
        assert(id > last[at]);
        seen.skipped += Number(id - last[at]) - 1;
        last[at] = id;
        if (performance.now() < endMs) seen.served++;
      } else {
        seen[id.reason === "TOO_MANY_WAITING" ? "refused" : "failed"]++;
        refusalsMs.push(performance.now() - calledMs);
        await sleep(RETRY_MS * (0.5 + Math.random()));
      }
    }
  };
  const others = () => Promise.all(OTHERS.map((name) => bystander.nextBatch(name, 100)));
  const { failed } = await waitsDuring(50, others, () => times(count, caller));
  const memoryMb = server.memoryMb("VmHWM");
  const refusalMs = percentile(refusalsMs, 0.99);
  return {
    ...seen,
    refusalMs,
    rate: (1000 * seen.served) / SPAN_MS,
    othersFailed: failed,
    memoryMb,
  };
}

async function overloadOf(strategy, urls) {
  const server = await ServerProcess.start(["serve", ...dbFlags(urls)]);
  const last = Array(COUNTS.at(-1)).fill(0n);
  const rows = [];
  let few;
  for (const count of COUNTS) {
    const seen = await measure(server, strategy, count, last);
    const { rate, refused, refusalMs, failed, skipped, othersFailed, memoryMb } = seen;
    few ??= rate;
    rows.push([
      ...[
        strategy,
        count,
        rate,
        rate / few,
        refused,
        refusalMs,
        failed,
        skipped,
        othersFailed,
        memoryMb,
      ],
      rate >= few / 2 && othersFailed === 0 && memoryMb < MAX_MEMORY_MB,
    ]);
  }
  await server.stop();
  return rows;
}

export async function overload() {
  const fleet = await Fleet.start({ nodes: 3, servers: 1 });
  const strategies = Object.keys(DRAWS);
  const startedMs = performance.now();
  for (const strategy of strategies) {
    for (let at = 0; at < COUNTS.at(-1); at++)
      await fleet.client.admin.createSequence({ name: `${strategy}${at}`, [strategy]: {} });
  }
  const secondsAThousand = (performance.now() - startedMs) / (strategies.length * COUNTS.at(-1));
  await fleet.stopServers();

  const ports = fleet.nodes.map(({ port }) => port);
  const args = [ROUND_TRIP_MS, ...ports].map(String);
  const links = launchScript(join(import.meta.dirname, "far-links.ts"), args);
  const farPorts = JSON.parse(await until(() => links.stdout));
  const urls = fleet.nodes.map((node, at) => node.urlOf("ids", farPorts[at]));
  const rows = [];
  for (const strategy of strategies) rows.push(...(await overloadOf(strategy, urls)));
  const head = [
    "strategy",
    "sequences",
    "calls a second",
    `of ${COUNTS[0]}'s`,
    "refused",
    "p99, ms",
  ];
  return [
    report(
      `Sequences in use on one server, with nodes ${ROUND_TRIP_MS} ms away`,
      [...head, "failed otherwise", "skipped", "others' failures", "peak MB"],
      rows,
    ),
    report(
      "Creating sequences one at a time, on three near nodes",
      ["seconds for a thousand (under 60)"],
      [[secondsAThousand, secondsAThousand < 60]],
    ),
  ].every(Boolean);
}
