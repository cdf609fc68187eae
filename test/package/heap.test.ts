import { expect, test } from "vitest";
import { programs, ROOT } from "../support/programs.js";
import { run } from "../support/resources.js";

/**
 * Runs as a service does, making objects that outlive a collection, as calls in flight do. The size
 * counts just after a collection: while V8 marks the old generation, it adds pages beyond the limit
 * instead of collecting the young one, for however long the marking takes.
 */
const SERVICE = `
  import { setImmediate as turn } from "node:timers/promises";
  import { getHeapSpaceStatistics } from "node:v8";
  import { runUntilStopped } from "./dist/server/cli/signals.js";

  async function announce() {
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
    process.emit("SIGTERM");
  }
  await runUntilStopped({ info() {} }, { start: async () => ({ close() {} }), announce });
`;

test.for(["this Node", "Node 24"])(
  "a service's young generation grows to 32 MB and no further on %s",
  async (which, { skip }) => {
    const node = which === "Node 24" ? programs.node24 : process.execPath;
    skip(
      !node && process.env.CI !== "true",
      "Try: micromamba create -p .tools -c conda-forge nodejs=24",
    );
    // V8 complains on stderr of a flag that it does not know.
    expect(await run(node, ["--input-type=module", "-e", SERVICE], { cwd: ROOT })).toEqual({
      code: 0,
      stdout: "32\n",
      stderr: "",
    });
  },
);
