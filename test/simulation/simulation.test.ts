import { expect, test } from "vitest";
import { simulate } from "./world.js";

test("100 seeds: no ID repeats, and service resumes", async () => {
  let ids = 0;
  for (let seed = 0; seed < 100; seed++) {
    const run = await simulate(seed).catch((cause) => {
      throw new Error(`replay: npm run simulate -- --from ${seed} --count 1 --trace`, { cause });
    });
    ids += run.ids;
  }
  expect(ids).toBeGreaterThan(1_000_000);
});

test("a seed replays exactly", async () => {
  const traceOf = async (seed) => {
    const lines = [];
    lines.push(await simulate(seed, { trace: (line) => lines.push(line) }));
    return lines;
  };
  expect(await traceOf(5)).toEqual(await traceOf(5));
  expect(await traceOf(5)).not.toEqual(await traceOf(9));
});
