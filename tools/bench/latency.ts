// What a caller waits at a fixed rate, with Postgres near and far.
import { Fleet } from "../../test/support/fleet.js";
import { Proxy } from "../../test/support/proxy.js";
import { percentile } from "../../test/support/statistics.js";
import { dbFlags, ServerProcess } from "../../test/support/ticketd.js";
import { clientOf, inTurn, median, openLoop, report, spread, STRATEGIES } from "./measure.js";

const PER_SECOND = 10_000;
const SHARES = [0.5, 0.99, 0.999];

export async function latency({ rounds }) {
  const { nodes } = await Fleet.start({ servers: 1 });
  const clientBehind = async (delayMs) => {
    const urls = [];
    for (const node of nodes) {
      const proxy = Object.assign(await Proxy.start(node.port), { delayMs });
      urls.push(node.urlOf("ids", proxy.port));
    }
    // A short reserve puts reservations into every round.
    return clientOf(
      await ServerProcess.start(["serve", ...dbFlags(urls), "--reserve-ahead", "4s"]),
    );
  };
  const clients = [await clientBehind(0), await clientBehind(50)];

  const rows = [];
  for (const [strategy, sequence] of Object.entries(STRATEGIES)) {
    const sides = clients.map((client) => async () => {
      await openLoop(PER_SECOND, 2000, () => client.next(sequence));
      const waitsMs = await openLoop(PER_SECOND, 5000, () => client.next(sequence));
      return SHARES.map((share) => percentile(waitsMs, share));
    });
    const [near, far] = (await inTurn(rounds, sides)).map((results) => [
      ...SHARES.map((_, at) => median(results.map((result) => result[at]))),
      spread(results.map((result) => result[2])),
    ]);
    const ratio = far[2] / near[2];
    rows.push([strategy, "none", ...near, "", ""], [strategy, "50 ms each way", ...far, ratio, ""]);
  }
  return report(
    "client.next() at 10,000 a second: ms from when each call was due",
    ["strategy", "delay to Postgres", "p50", "p99", "p99.9", "its spread", "p99.9 ratio"],
    rows,
  );
}
