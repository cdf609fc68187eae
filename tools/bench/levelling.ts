// How long a node that was away takes to learn what it missed, when that is something of every sequence.
import { setTimeout as sleep } from "node:timers/promises";
import { Fleet } from "../../test/support/fleet.js";
import { until } from "../../test/support/resources.js";
import { clientOf, figure, repeatCheck, report, STRATEGIES, waitsDuring } from "./measure.js";
import { marksAbove, seedMarks, seedSequences } from "./seed.js";

const WITHIN_S = 120;
/** Multiples of the step, so that each mark is one of its slot's own values. */
const [BEFORE, AFTER] = [3000, 6000];

export async function levelling({ sequences = 100_000 }) {
  const fleet = await Fleet.start({ nodes: 3, servers: 1 });
  const [away, ...others] = fleet.nodes.toReversed();
  await fleet.stopServers();
  await seedSequences(fleet.urls, sequences);
  await seedMarks(fleet.urls, BEFORE);
  await away.stop();
  await seedMarks(
    others.map(({ url }) => url),
    AFTER,
  );
  const missed = await marksAbove(others[0].url, AFTER);

  // None of these was there when the marks rose.
  const servers = [
    await fleet.servers[0].start(),
    await fleet.addServer(),
    await fleet.addServer(),
  ];
  const client = clientOf(...servers);
  const names = Object.values(STRATEGIES);
  const checks = names.map(repeatCheck);
  let calls = 0;
  const call = async (at = calls++ % names.length) => checks[at](await client.next(names[at]));
  for (const name of names) await until(() => client.next(name));

  let tookS, left;
  const { waitMs, failed } = await waitsDuring(1000, call, async () => {
    await away.start();
    const startedMs = performance.now();
    do {
      await sleep(1000);
      left = missed - (await marksAbove(away.url, AFTER));
      tookS = (performance.now() - startedMs) / 1000;
    } while (left > 0 && tookS < 2 * WITHIN_S);
  });
  for (const check of checks) check.finish();
  return report(
    `A node returns, and lacks two marks of each of ${figure(sequences)} sequences. Three servers, 1,000 calls a second`,
    ["", ""],
    [
      [
        `level after, s (under ${WITHIN_S})`,
        left > 0 ? "never" : tookS,
        left === 0 && tookS < WITHIN_S,
      ],
      ["failed calls", failed, failed === 0],
      ["longest wait, ms", waitMs, ""],
      ["a server's peak memory, MB", Math.max(...servers.map((s) => s.memoryMb("VmHWM"))), ""],
    ],
  );
}
