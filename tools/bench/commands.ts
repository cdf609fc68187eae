// The time and memory of the commands that go through every sequence.
import assert from "node:assert/strict";
import { Fleet } from "../../test/support/fleet.js";
import { fence } from "../../test/support/nodes.js";
import { launch, until } from "../../test/support/resources.js";
import { BIN, dbFlags, ENV } from "../../test/support/ticketd.js";
import { figure, report } from "./measure.js";
import { marksAbove, seedMarks, seedSequences } from "./seed.js";

const MAX_COMMAND_MB = 300;
const MARK = 3000;
/** Ends stdout with the peak, in KiB. */
const TELL_PEAK = `data:text/javascript,process.on("exit", () => console.log("\\npeak", process.resourceUsage().maxRSS))`;

export async function commands({ sequences = 99_000 }) {
  const fleet = await Fleet.start({ nodes: 3, servers: 1 });
  await fleet.stopServers();
  await seedSequences(fleet.urls, sequences);
  await seedMarks(fleet.urls, MARK);
  const marks = await marksAbove(fleet.urls[0], MARK);

  async function measure(name, args, meanwhile) {
    const startedMs = performance.now();
    const all = ["--import", TELL_PEAK, BIN, ...args, ...dbFlags(fleet.urls)];
    const running = launch(process.execPath, all, { env: ENV });
    await meanwhile?.(running);
    assert.equal(
      await running.exited,
      0,
      running.stdout.slice(-2000) + running.stderr.slice(-2000),
    );
    const peakMb = (Number(/peak (\d+)\s*$/.exec(running.stdout)[1]) * 1024) / 1e6;
    return [name, (performance.now() - startedMs) / 1000, peakMb, peakMb < MAX_COMMAND_MB];
  }

  const rows = [await measure("check", ["check"])];
  const empty = await fleet.nodes[2].createDatabase();
  await fleet.setUrls(fleet.urls.slice(0, 2));
  rows.push(
    await measure("node recover, into an empty database", ["node", "recover", `3=${empty}`]),
  );
  assert((await marksAbove(empty, MARK)) >= marks);
  await fleet.setUrls([...fleet.urls, empty]);
  rows.push(
    await measure(
      "node watch, until it has recovered a node",
      ["node", "watch"],
      async (watcher) => {
        await until(() => watcher.stderr.includes('"msg":"watching"'));
        await fence(fleet.urls[1]);
        await until(() => watcher.stderr.includes('"msg":"recovered ') || !watcher.alive, 600_000);
        watcher.child.kill("SIGTERM");
      },
    ),
  );
  return report(
    `Three nodes, with ${figure(sequences)} sequences`,
    ["command", "seconds", `peak memory, MB (under ${MAX_COMMAND_MB})`],
    rows,
  );
}
