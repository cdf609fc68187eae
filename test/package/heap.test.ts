import { beforeEach, describe, expect, test } from "vitest";
import { programs, ROOT } from "../support/programs.js";
import { run } from "../support/resources.js";

/** A program that does `work` as a service would, and then stops. */
const serviceOf = (work) => `
  import { setImmediate as turn } from "node:timers/promises";
  import { GCProfiler, getHeapSpaceStatistics } from "node:v8";
  import { runUntilStopped } from "./dist/server/cli/service/signals.js";

  async function announce() {
    ${work}
    process.emit("SIGTERM");
  }
  await runUntilStopped({ info() {} }, { start: async () => ({ close() {} }), announce });
`;

/**
 * Makes objects that outlive a collection, as calls in flight do. The size counts just after a
 * collection: while V8 marks the old generation, it adds pages beyond the limit instead of
 * collecting the young one, for however long the marking takes.
 */
const YOUNG_MB = `
  const held = new Array(200_000);
  let mostBytes = 0;
  let usedBytes = 0;
  for (let i = 0; i < 10_000_000; i++) {
    held[i % held.length] = "call number " + i;
    if (i % 10_000 > 0) continue;
    const young = getHeapSpaceStatistics().find((space) => space.space_name === "new_space");
    if (young.space_used_size < usedBytes) mostBytes = Math.max(mostBytes, young.space_size);
    usedBytes = young.space_used_size;
    await turn();
  }
  console.log(Math.round(mostBytes / 2 ** 20));
`;

/**
 * Makes symbols, which V8 allocates straight in the old generation. Its limit is a factor times the
 * live size, plus what a young collection could promote. Without incremental marking, a full
 * collection comes at that limit; with it, the moment depends on the speed of the marking thread.
 */
const OLD_GROWTH = `
  const held = new Array(1_000_000);
  const profiler = new GCProfiler();
  profiler.start();
  for (let i = 0; i < 20_000_000; i++) {
    held[i % held.length] = Symbol();
    if (i % 10_000 === 0) await turn();
  }
  const oldBytes = ({ heapSpaceStatistics }) =>
    heapSpaceStatistics
      .filter(({ spaceName }) => !spaceName.startsWith("new"))
      .reduce((sum, { spaceUsedSize }) => sum + spaceUsedSize, 0);
  const full = profiler.stop().statistics.filter(({ gcType }) => gcType === "MarkSweepCompact");
  const [previous, last] = full.slice(-2);
  const young = previous.afterGC.heapSpaceStatistics.find((space) => space.spaceName === "new_space");
  const grownBytes = oldBytes(last.beforeGC) - young.spaceUsedSize - young.spaceAvailableSize;
  console.log((grownBytes / oldBytes(previous.afterGC)).toFixed(1));
`;

/** Keeps every object from one line for a while, and counts those that begin in the old generation. */
const BORN_OLD = `
  const held = new Array(1_000_000);
  let bornOld = 0;
  for (let i = 0; i < 10_000_000; i++) {
    const call = (held[i % held.length] = { i });
    if (i % 10_000 > 0) continue;
    if (!%InYoungGeneration(call)) bornOld++;
    await turn();
  }
  console.log(bornOld);
`;

describe.for([
  ["this Node", process.execPath],
  ["Node 24", programs.node24],
])("a service on %s", ([, node]) => {
  beforeEach(({ skip }) => {
    skip(
      !node && process.env.CI !== "true",
      "Try: micromamba create -p .tools -c conda-forge nodejs=24",
    );
  });
  const runService = (work, flags = []) =>
    run(node, [...flags, "--input-type=module", "-e", serviceOf(work)], { cwd: ROOT });

  // V8 complains on stderr of a flag that it does not know.
  test("grows its young generation to 32 MB and no further", async () => {
    expect(await runService(YOUNG_MB)).toEqual({ code: 0, stdout: "32\n", stderr: "" });
  });

  test("goes on making objects young, however many have lived long", async () => {
    const bornOld = await runService(BORN_OLD, ["--allow-natives-syntax"]);
    expect(bornOld).toEqual({ code: 0, stdout: "0\n", stderr: "" });
  });

  test("collects its old generation at 2.5 times the live size", async () => {
    const growth = await runService(OLD_GROWTH, ["--no-incremental-marking"]);
    expect(growth).toEqual({ code: 0, stdout: "2.5\n", stderr: "" });
  });
});
