// npm run chaos -- [--seed N] [--minutes M] [--round NAME...]. The seed fixes the schedule, but not
// the timing.
import { parseArgs } from "node:util";
import { programs } from "../../support/programs.js";
import { seeded } from "../../support/random.js";
import { runScript } from "../../support/resources.js";
import { FaultLog } from "./fault-log.js";
import { judge, judgeGapless, judgeOrder, tally } from "./judge.js";
import { DECK, ROUNDS } from "./rounds.js";
import { GAPLESS, SEQUENCES } from "./sequences.js";
import { World } from "./world.js";

/** A minute records about 100 MB of IDs. */
const MAX_MINUTES = 60;
const MAX_SHOWN = 10;

/** The clients read the same clock. */
const nowNs = () => Number(process.hrtime.bigint());

await runScript(async () => {
  const { values } = parseArgs({
    options: {
      seed: { type: "string", default: "1" },
      minutes: { type: "string", default: "2" },
      round: { type: "string", multiple: true },
    },
  });
  const [seed, minutes] = [Number(values.seed), Number(values.minutes)];
  if (!Number.isInteger(seed) || !(minutes > 0 && minutes <= MAX_MINUTES)) {
    return console.error(
      `--seed is a whole number, and --minutes is above 0 and at most ${MAX_MINUTES}`,
    );
  }
  if (values.round?.some((name) => !Object.hasOwn(ROUNDS, name)))
    return console.error(`--round is one of ${Object.keys(ROUNDS).join(", ")}`);
  const rounds = values.round?.map((name) => ROUNDS[name]) ?? DECK;
  if (!programs.faketime)
    return console.error("Clock steps need libfaketime. Try: apt-get install faketime");

  const world = await World.start();
  const startedNs = nowNs();
  const seconds = (atNs = nowNs()) => (atNs - startedNs) / 1e9;
  const faults = new FaultLog();
  const log = (name, detail) => {
    faults.began(name, nowNs());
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
      if (deck.length === 0) deck = [...rounds];
      const [round] = deck.splice(run.random.between(0, deck.length - 1), 1);
      await round(run.fork());
      await world.expectService();
      faults.allMended(nowNs());
    }
    await world.command("check");
  } catch (error) {
    stalled = error;
    console.error(error);
    for (const { address, log } of world.servers)
      console.error(
        `The end of the log of ${address}:\n${log.split("\n").slice(-MAX_SHOWN).join("\n")}`,
      );
  }
  const tookS = Math.round(seconds());
  for (const { child } of world.clientLives) child.kill("SIGKILL");
  await Promise.all(world.clientLives.map(({ exited }) => exited));

  // After a stall the ledger may be out of reach, and the run has failed anyway.
  const ledger = await world.ledger().catch((error) => console.error(error));
  const numbers = ledger && judgeGapless(world.records, GAPLESS, ledger);
  const verdicts = Object.entries(SEQUENCES).map(([name, definition]) => ({
    name,
    ...judge(world.records, name),
    order: definition?.ordered && judgeOrder(world.records, name),
  }));
  const failures = world.clientLives.flatMap(({ stdout }) =>
    stdout
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line))
      .flatMap(({ reasons, ...rest }) => reasons.map((reason) => ({ reason, ...rest }))),
  );
  const unexplained = failures.filter((failure) => !faults.explains(failure));
  const list = (words) =>
    tally(words)
      .map(([word, count]) => `${word} ${count}`)
      .join(", ") || "none";
  console.log(`\nSeed ${seed}, ${tookS} s. ${faults.names.length} faults: ${list(faults.names)}`);
  console.log(`Failed calls: ${list(failures.map(({ reason }) => reason))}`);
  console.log(`Of those, explained by no fault: ${list(unexplained.map(({ reason }) => reason))}`);
  const onePerMessage = new Map(unexplained.map((failure) => [failure.message, failure]));
  for (const { reason, message, start } of [...onePerMessage.values()].slice(0, MAX_SHOWN))
    console.log(`${seconds(start).toFixed(1).padStart(7)} s  ${reason}: ${message}`);
  for (const { name, ids, repeats, order } of verdicts) {
    const ofOrder = order ? `, ${order.outOfOrder} of ${order.calls} calls out of order` : "";
    console.log(`${name}: ${ids} IDs, ${repeats} repeats${ofOrder}`);
  }
  if (numbers) {
    const { calls, faults } = numbers;
    console.log(`${GAPLESS}: ${ledger.length} numbers, ${calls} answers, ${faults.length} faults`);
    for (const fault of faults.slice(0, MAX_SHOWN)) console.log(`  ${fault}`);
  }
  const passed =
    !stalled &&
    numbers?.calls > 0 &&
    numbers.faults.length === 0 &&
    unexplained.length === 0 &&
    verdicts.every(({ ids, repeats }) => ids > 0 && repeats === 0) &&
    verdicts.every(({ order }) => !order || (order.calls > 0 && order.outOfOrder === 0));
  console.log(
    `${passed ? "PASSED" : "FAILED"}: ${verdicts.reduce((sum, { ids }) => sum + ids, 0)} IDs`,
  );
  return passed;
});
