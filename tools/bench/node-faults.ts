// What a sick node costs callers whose IDs are not in reserve, beside a frozen one.
import { setTimeout as sleep } from "node:timers/promises";
import { Fleet, times } from "../../test/support/fleet.js";
import { until } from "../../test/support/resources.js";
import { slow, UNWRITABLE } from "../../test/support/sickness.js";
import { clientOf, repeatCheck, report, spread, waitsDuring } from "./measure.js";

const FAULT_MS = 4000;
const PER_SECOND = 20;
/** Each is asked once in two seconds, by when its window of one second has ended. */
const SNOWFLAKES = 20;
/** Of the auto-increment sequence, so that its reserve of a second runs through several times. */
const BATCH = 2000;

const sum = (values) => values.reduce((a, b) => a + b, 0);

export async function nodeFaults({ rounds }) {
  const fleet = await Fleet.start({ args: ["--reserve-ahead", "1s"] });
  const client = clientOf(...fleet.servers);
  const names = Array.from({ length: SNOWFLAKES }, (_, at) => `s${at}`);
  for (const name of names) await client.admin.createSequence({ name, snowflake: {} });
  const checks = new Map([...names, "orders"].map((name) => [name, repeatCheck()]));
  let calls = 0;
  const call = async () => {
    const [name, count] = calls++ % 2 ? ["orders", BATCH] : [names[(calls >> 1) % SNOWFLAKES], 1];
    (await client.nextBatch(name, count)).forEach(checks.get(name));
  };
  const total = async (metric) => sum(await times(3, (at) => fleet.servers[at].metric(metric)));
  const allWell = async () =>
    (await total("ticketd_node_up")) === 6 && (await total("ticketd_node_slow")) === 0;

  const [node] = fleet.nodes;
  const faults = {
    "a frozen node"() {
      node.freeze();
      return () => node.thaw();
    },
    "a node whose writes take 0.9 s": () => slow(node, node.url, 900),
    "a read-only node": () => UNWRITABLE["read-only"](node),
  };
  await waitsDuring(PER_SECOND, call, () => sleep(3000));
  const results = Object.entries(faults).map(([name, fault]) => ({ name, fault, seen: [] }));
  for (let round = 0; round < rounds; round++) {
    for (const { fault, seen } of results) {
      let reservations;
      const waits = await waitsDuring(PER_SECOND, call, async () => {
        const mend = await fault();
        const before = await total("ticketd_reservations_total");
        await sleep(FAULT_MS);
        reservations = (await total("ticketd_reservations_total")) - before;
        await mend();
        await until(allWell);
      });
      seen.push({ ...waits, reservations });
    }
  }
  for (const check of checks.values()) check.finish();

  const waitsOf = ({ seen }) => seen.map(({ waitMs }) => waitMs);
  return report(
    `One node of two fails for ${FAULT_MS / 1000} s, with reserves of 1 s: the worst of ${rounds} rounds`,
    ["fault", "longest wait, ms", "its spread", "failed calls", "fewest reservations meanwhile"],
    results.map((result) => {
      const waitMs = Math.max(...waitsOf(result));
      const failed = sum(result.seen.map(({ failed }) => failed));
      const fewest = Math.min(...result.seen.map(({ reservations }) => reservations));
      const holds = failed === 0 && fewest >= SNOWFLAKES;
      return [result.name, waitMs, spread(waitsOf(result)), failed, fewest, holds];
    }),
  );
}
