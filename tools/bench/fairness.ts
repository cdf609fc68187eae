// Single calls, alone and beside a client that draws the largest batches from the same sequence.
import assert from "node:assert/strict";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Fleet } from "../../test/support/fleet.js";
import { steadily } from "../../test/support/pace.js";
import { launchScript, until } from "../../test/support/resources.js";
import { percentile } from "../../test/support/statistics.js";
import { clientOf, inTurn, median, orderCheck, report, spread, STRATEGIES } from "./measure.js";

const ROUND_MS = 3000;
const SECRETS = { name: "customers", autoIncrement: {}, template: "cus_{secret62:11}" };

export async function fairness({ rounds }) {
  const [server] = (await Fleet.start({ servers: 1, sequences: ["orders", SECRETS] })).servers;
  const client = clientOf(server);
  const rows = [];
  for (const [strategy, sequence] of Object.entries({ ...STRATEGIES, secrets: SECRETS.name })) {
    const singles = async () => {
      const [waitsMs, check] = [[], orderCheck()];
      const stop = steadily(1000, async () => {
        const calledMs = performance.now();
        check(await client.next(sequence));
        waitsMs.push(performance.now() - calledMs);
      });
      await sleep(ROUND_MS).then(stop);
      return [0.5, 0.99, 1].map((share) => percentile(waitsMs, share));
    };
    const beside = async () => {
      const args = [server.address, sequence, sequence === SECRETS.name ? "texts" : "ids"];
      const hog = launchScript(join(import.meta.dirname, "hog.ts"), args);
      await until(() => hog.stdout);
      await sleep(1000);
      const { length } = hog.stdout;
      const waitsMs = await singles();
      assert(hog.alive, hog.stderr);
      const drawn = hog.stdout
        .slice(length)
        .split("\n")
        .reduce((sum, count) => sum + Number(count), 0);
      hog.child.kill();
      await hog.exited;
      return [...waitsMs, (1000 * drawn) / ROUND_MS];
    };
    const [alone, hogged] = (await inTurn(rounds, [singles, beside])).map((results) =>
      results[0]
        .map((_, at) => median(results.map((result) => result[at])))
        .toSpliced(3, 0, spread(results.map((result) => result[2]))),
    );
    rows.push([strategy, ...alone, 0, ""], [strategy, ...hogged, hogged[4] > 0]);
  }
  return report(
    "1,000 single calls a second, in ms",
    ["strategy", "p50", "p99", "longest", "its spread", "another client's IDs a second"],
    rows,
  );
}
