// More ordered sequences in use than far nodes can serve, and how long sequences take to create.
import assert from "node:assert/strict";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Fleet, times } from "../../test/support/fleet.js";
import { launchScript, until } from "../../test/support/resources.js";
import { dbFlags, ServerProcess } from "../../test/support/ticketd.js";
import { clientOf, MAX_MEMORY_MB, report, waitsDuring } from "./measure.js";

const COUNTS = [8, 200, 2000];
const ROUND_TRIP_MS = 60;
const SPAN_MS = 20_000;
/** A refused caller tries again after about this long. */
const RETRY_MS = 3000;
const OTHERS = ["orders", "default"];

/** One caller for each of `count` sequences. `last` has each one's last ID. */
async function measure(server, count, last) {
  const [client, bystander] = [clientOf(server), clientOf(server)];
  const seen = { served: 0, refused: 0, failed: 0, skipped: 0 };
  const endMs = performance.now() + SPAN_MS;
  const caller = async (at) => {
    await sleep((RETRY_MS * at) / count);
    while (performance.now() < endMs) {
      const id = await client.next(`s${at}`).catch((error) => error);
      if (typeof id === "bigint") {
        assert(id > last[at]);
        seen.skipped += Number(id - last[at]) - 1;
        last[at] = id;
        if (performance.now() < endMs) seen.served++;
      } else {
        seen[id.reason === "TOO_MANY_WAITING" ? "refused" : "failed"]++;
        await sleep(RETRY_MS * (0.5 + Math.random()));
      }
    }
  };
  const others = () => Promise.all(OTHERS.map((name) => bystander.nextBatch(name, 100)));
  const { failed } = await waitsDuring(50, others, () => times(count, caller));
  const memoryMb = server.memoryMb("VmHWM");
  return { ...seen, rate: (1000 * seen.served) / SPAN_MS, othersFailed: failed, memoryMb };
}

export async function manyOrdered() {
  const fleet = await Fleet.start({ nodes: 3, servers: 1 });
  const most = Math.max(...COUNTS);
  const startedMs = performance.now();
  for (let at = 0; at < most; at++)
    await fleet.client.admin.createSequence({ name: `s${at}`, ordered: {} });
  const secondsAThousand = (performance.now() - startedMs) / most;
  await fleet.stopServers();

  const ports = fleet.nodes.map(({ port }) => port);
  const args = [ROUND_TRIP_MS, ...ports].map(String);
  const links = launchScript(join(import.meta.dirname, "far-links.ts"), args);
  const farPorts = JSON.parse(await until(() => links.stdout));
  const urls = fleet.nodes.map((node, at) => node.urlOf("ids", farPorts[at]));
  const server = await ServerProcess.start(["serve", ...dbFlags(urls)]);
  const last = Array(most).fill(0n);
  const results = [];
  for (const count of COUNTS) results.push(await measure(server, count, last));
  const best = Math.max(...results.map(({ rate }) => rate));
  const rows = results.map(({ rate, refused, failed, skipped, othersFailed, memoryMb }, at) => [
    ...[COUNTS[at], rate, rate / best, refused, failed, skipped, othersFailed, memoryMb],
    rate >= best / 2 && othersFailed === 0 && memoryMb < MAX_MEMORY_MB,
  ]);
  const head = ["sequences", "IDs a second", "of the best", "refused", "failed otherwise"];
  return [
    report(
      `Ordered sequences in use on one server, with nodes ${ROUND_TRIP_MS} ms away`,
      [...head, "numbers skipped", "others' failures", "peak MB"],
      rows,
    ),
    report(
      "Creating sequences one at a time, on three near nodes",
      ["seconds for a thousand (under 60)"],
      [[secondsAThousand, secondsAThousand < 60]],
    ),
  ].every(Boolean);
}
