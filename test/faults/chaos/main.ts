// npm run chaos -- [--seed N] [--minutes M]. The seed fixes the schedule, but not the timing.
import { parseArgs } from "node:util";
import { programs } from "../../support/programs.js";
import { seeded } from "../../support/random.js";
import { runScript } from "../../support/resources.js";
import { judge, tally } from "./judge.js";
import { ROUNDS } from "./rounds.js";
import { SEQUENCES, World } from "./world.js";

/** A minute records about 100 MB of IDs. */
const MAX_MINUTES = 60;
/** What a fault may do to a call. Any other reason fails the run. */
const EXCUSED = [
  "NO_SERVER",
  "TIMEOUT",
  "NO_NODE",
  "CEILING_REACHED",
  "NO_FREE_WORKER",
  "CLOCK_OUT_OF_LINE",
];

await runScript(async () => {
  const { values } = parseArgs({
    options: { seed: { type: "string", default: "1" }, minutes: { type: "string", default: "2" } },
  });
  const [seed, minutes] = [Number(values.seed), Number(values.minutes)];
  if (!Number.isInteger(seed) || !(minutes > 0 && minutes <= MAX_MINUTES)) {
    return console.error(
      `--seed is a whole number, and --minutes is above 0 and at most ${MAX_MINUTES}`,
    );
  }
  if (!programs.faketime)
    return console.error("Clock steps need libfaketime. Try: apt-get install faketime");

  const world = await World.start();
  const startedMs = performance.now();
  const seconds = () => (performance.now() - startedMs) / 1000;
  const faults = [];
  const log = (name, detail) => {
    faults.push(name);
    console.log(`${seconds().toFixed(1).padStart(7)} s  ${name} ${detail}`);
  };
  /** Work that runs side by side draws from chance of its own, so that timing cannot reorder it. */
  const runWith = (random) => ({
    world,
    random,
    log,
    fork: () => runWith(seeded(random.between(0, 2 ** 30))),
  });
  const run = runWith(seeded(seed));

  let stalled;
  try {
    for (let deck = []; seconds() < 60 * minutes;) {
      if (deck.length === 0) deck = [...ROUNDS];
      const [round] = deck.splice(run.random.between(0, deck.length - 1), 1);
      await round(run.fork());
      await world.expectService();
    }
    await world.command("check");
  } catch (error) {
    stalled = error;
    console.error(error);
  }
  const tookS = Math.round(seconds());
  for (const { child } of world.clientLives) child.kill("SIGKILL");
  await Promise.all(world.clientLives.map(({ exited }) => exited));

  const verdicts = Object.keys(SEQUENCES).map((name) => ({ name, ...judge(world.records, name) }));
  const failures = tally(
    world.clientLives.flatMap(({ stdout }) => stdout.split("\n").slice(0, -1)),
  );
  const list = (counts) => counts.map(([word, count]) => `${word} ${count}`).join(", ") || "none";
  console.log(`\nSeed ${seed}, ${tookS} s. ${faults.length} faults: ${list(tally(faults))}`);
  console.log(`Failed calls: ${list(failures)}`);
  for (const { name, ids, repeats } of verdicts)
    console.log(`${name}: ${ids} IDs, ${repeats} repeats`);
  const passed =
    !stalled &&
    verdicts.every(({ ids, repeats }) => ids > 0 && repeats === 0) &&
    failures.every(([reason]) => EXCUSED.includes(reason));
  console.log(
    `${passed ? "PASSED" : "FAILED"}: ${verdicts.reduce((sum, { ids }) => sum + ids, 0)} IDs`,
  );
  return passed;
});
