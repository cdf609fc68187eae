// npm run demo -- [--compose] [--short] [--outage SECONDS] [--reserve-ahead TIME] [--out FILE.svg]
import { writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { runScript } from "../../test/support/resources.js";
import { ENV } from "../../test/support/ticketd.js";
import { startCompose } from "./compose-driver.js";
import { NODES, SERVERS } from "./compose-file.js";
import { startLocal } from "./local-driver.js";
import { faultsOf, grouped, showLive } from "./screen.js";
import { timelineOf } from "./timeline.js";
import { Traffic } from "./traffic.js";

const MAX_OUTAGE_S = 120;

await runScript(async () => {
  const { values } = parseArgs({
    options: {
      compose: { type: "boolean" },
      short: { type: "boolean" },
      outage: { type: "string" },
      "reserve-ahead": { type: "string" },
      out: { type: "string", default: "demo-timeline.svg" },
    },
  });
  const stepMs = values.short ? 2000 : 6000;
  const outageMs = 1000 * Number(values.outage ?? (values.short ? 2 : 4));
  if (!(outageMs > 0 && outageMs <= 1000 * MAX_OUTAGE_S)) {
    return console.error(`--outage is a number of seconds, above 0 and at most ${MAX_OUTAGE_S}`);
  }
  if (values["reserve-ahead"]) {
    if (values.compose)
      return console.error("With --compose, set the reserve in docker-compose.yml");
    ENV.TICKETD_RESERVE_AHEAD = values["reserve-ahead"];
  }
  // Before the work, so that a path which cannot be written is found at once.
  writeFileSync(values.out, "", { flag: "a" });

  console.log(
    `Starting docker-compose.yml ${values.compose ? "under Docker" : "as local processes"}...\n`,
  );
  const driver = await (values.compose ? startCompose() : startLocal());
  const traffic = await Traffic.start(driver);
  let step;
  const stopShowing = showLive(driver, traffic, () => step);
  const faults = [];
  const calm = (name) => {
    step = name;
    return sleep(stepMs);
  };
  const during = async (label, how, names, meanwhile) => {
    const fault = { label: (step = label), fromMs: traffic.elapsedMs };
    faults.push(fault);
    await Promise.all(names.map((name) => driver[how](name)));
    await meanwhile();
    await Promise.all(names.map((name) => driver.mend(name)));
    fault.toMs = traffic.elapsedMs;
  };

  const [[first, second], [nodeA, ...otherNodes]] = [SERVERS, NODES];
  await calm("all is well");
  await during(`kill -9 ${first}`, "kill", [first], () => sleep(stepMs));
  await calm(`${first} is back`);
  await during(`freeze ${second}`, "freeze", [second], () => sleep(stepMs));
  await calm(`${second} is back`);
  await during(`kill ${nodeA}`, "kill", [nodeA], async () => {
    await sleep(stepMs);
    await traffic.withoutMajority(() =>
      during("all nodes down", "kill", otherNodes, () => sleep(outageMs)),
    );
  });
  await calm("all are back");
  const { history } = traffic;
  await traffic.stop();
  stopShowing();

  const { ids, failed, repeats, outOfOrder, gaps, firstFailure } = traffic;
  const passed = ids > 0 && failed === 0 && repeats === 0 && outOfOrder === 0 && gaps === 0;
  const verdict = `${passed ? "PASSED" : "FAILED"}: ${grouped(ids)} IDs, ${faultsOf(traffic)}`;
  writeFileSync(values.out, timelineOf(verdict, history, faults));
  console.log(
    `\n${verdict}. The longest wait was ${grouped(Math.max(...history.map((s) => s.waitMs)))} ms.`,
  );
  if (firstFailure) console.log(`The first failure: ${firstFailure}`);
  console.log(`The timeline is in ${values.out}. ${driver.farewell ?? ""}`);
  return passed;
});
