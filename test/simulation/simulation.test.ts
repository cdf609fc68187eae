import { expect, test } from "vitest";
import { Tally } from "./tally.js";
import { simulate } from "./world.js";

test("100 seeds: no ID repeats, and service resumes", async () => {
  const tally = new Tally();
  for (let seed = 0; seed < 100; seed++) {
    const run = await simulate(seed).catch((cause) => {
      throw new Error(`replay: npm run simulate -- --from ${seed} --count 1 --trace`, { cause });
    });
    tally.add(run);
  }
  console.log(String(tally));
  expect(tally.tooFew).toEqual([]);
});

test.each([
  ["excuses a fifth of it", () => ({ made: 80, excused: 20 })],
  ["checks none of it in 4 runs of 100", (run) => ({ made: run < 4 ? 0 : 100, excused: 0 })],
])("a judge is found out that %s", (_, gaplessIn) => {
  const [tally, all] = [new Tally(), { made: 100, excused: 0 }];
  for (let run = 0; run < 100; run++)
    tally.add({
      tally: { snowflake: all, "auto-increment": all, ordered: all, gapless: gaplessIn(run) },
    });
  expect(tally.tooFew).toEqual(["gapless"]);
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
