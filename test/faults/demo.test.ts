// CI runs the demo that passes by itself, after the tests, so that it has the machine to itself.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { programs } from "../support/programs.js";
import { launchScript, tempDirectory } from "../support/resources.js";

test.skipIf(!programs.postgres)(
  "an outage that outlasts the reserves fails the demo, with no repeat",
  async () => {
    const out = join(tempDirectory(), "timeline.svg");
    const demo = launchScript(join(import.meta.dirname, "../../tools/demo/main.ts"), [
      "--short",
      "--outage",
      "4",
      "--reserve-ahead",
      "1s",
      "--out",
      out,
    ]);
    expect(await demo.exited).toBe(1);
    expect(demo.stdout).toMatch(
      /FAILED: [\d,]+ IDs, [1-9][\d,]* failed calls, 0 repeats, 0 out of order, 0 gaps/,
    );
    expect(demo.stdout).toMatch(/db-a down, db-b down, db-c down.*all nodes down/);
    expect(readFileSync(out, "utf8")).toContain(">all nodes down</text>");
  },
  240_000,
);
