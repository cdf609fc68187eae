// Ten minutes of steady load on one server with its default settings: memory, and reservations.
import { setTimeout as sleep } from "node:timers/promises";
import { Fleet } from "../../test/support/fleet.js";
import { stubsOf } from "../../test/support/in-process.js";
import { steadily } from "../../test/support/pace.js";
import { clientOf, MAX_MEMORY_MB, orderCheck, report, STRATEGIES } from "./measure.js";

const MINUTES = 10;
const SETTLED_AFTER = 3;

export async function soak() {
  const [server] = (await Fleet.start({ servers: 1 })).servers;
  const client = clientOf(server);
  const { call } = stubsOf(server);
  const names = Object.values(STRATEGIES);
  const stops = names.flatMap((sequence) => {
    const [merged, unary, batch] = [orderCheck(), orderCheck(), orderCheck()];
    // Unary calls may overtake each other, so each of these kinds waits for the one before.
    const oneByOne = (act, last) => () => (last = Promise.resolve(last).then(act));
    return [
      steadily(10_000, async () => merged(await client.next(sequence))),
      steadily(
        200,
        oneByOne(async () => unary((await call("next", { sequence })).id)),
      ),
      steadily(
        10,
        oneByOne(async () =>
          (await call("nextBatch", { sequence, count: 10_000 })).ids.forEach(batch),
        ),
      ),
    ];
  });

  const samples = [];
  for (let minute = 1; minute <= MINUTES; minute++) {
    await sleep(60_000);
    const series = names.map((name) => `ticketd_reservations_total{sequence="${name}"`);
    const reservations = await Promise.all(series.map((name) => server.metric(name)));
    samples.push({ memoryMb: server.memoryMb(), reservations });
  }
  await Promise.all(stops.map((stop) => stop()));

  const [settled, last] = [samples[SETTLED_AFTER - 1], samples.at(-1)];
  const peakMb = server.memoryMb("VmHWM");
  const byMinute = samples.map(({ memoryMb }) => Math.round(memoryMb)).join(" ");
  return report(
    `${MINUTES} minutes at 110,200 IDs a second of each strategy`,
    ["", ""],
    [
      [`peak memory, MB (under ${MAX_MEMORY_MB})`, peakMb, peakMb < MAX_MEMORY_MB],
      ["memory after each minute, MB", byMinute, ""],
      ...Object.keys(STRATEGIES).map((strategy, at) => {
        const rate = (last.reservations[at] - settled.reservations[at]) / (MINUTES - SETTLED_AFTER);
        return [`${strategy} reservations a minute, after minute ${SETTLED_AFTER}`, rate, ""];
      }),
    ],
  );
}
