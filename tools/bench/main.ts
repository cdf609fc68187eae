// npm run bench -- [PART...] [--rounds N] [--chart FILE.svg] [--only TEXT] [--sequences N]
// --sequences is how many `levelling` and `commands` have.
// --only keeps the rows of `ratios` whose name holds the text. It exits 1 on a wrong result, or
// if a figure misses its bar. Few have one: the rest differ too much from run to run to be judged.
import { cpus } from "node:os";
import { parseArgs } from "node:util";
import { IMAGE_ENV } from "../../test/support/image.js";
import { cleanUp, runScript } from "../../test/support/resources.js";
import { ENV } from "../../test/support/ticketd.js";
import { commands } from "./commands.js";
import { failover } from "./failover.js";
import { fairness } from "./fairness.js";
import { ledger } from "./gapless-ledger.js";
import { gapless } from "./gapless.js";
import { latency } from "./latency.js";
import { levelling } from "./levelling.js";
import { manyOrdered } from "./many-ordered.js";
import { ordered } from "./ordered.js";
import { ratios } from "./ratios.js";
import { sequences } from "./sequences.js";
import { soak } from "./soak.js";

const PARTS = {
  ratios,
  ordered,
  "many-ordered": manyOrdered,
  gapless,
  ledger,
  latency,
  failover,
  fairness,
  sequences,
  levelling,
  commands,
  soak,
};

await runScript(async () => {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      rounds: { type: "string", default: "5" },
      sequences: { type: "string" },
      chart: { type: "string" },
      only: { type: "string", default: "" },
    },
  });
  const rounds = Number(values.rounds);
  const known = Object.keys(PARTS);
  const names = positionals.length > 0 ? positionals.map((name) => name.toLowerCase()) : known;
  if (
    !names.every((name) => known.includes(name)) ||
    !(Number.isInteger(rounds) && rounds >= 1 && rounds <= 100)
  ) {
    return console.error(`The parts are ${known.join(", ")}, and --rounds is from 1 to 100`);
  }
  const count = values.sequences && Number(values.sequences);
  if (count !== undefined && !(Number.isInteger(count) && count >= 10 && count <= 100_000))
    return console.error("--sequences is from 10 to 100000");
  console.log(`Node ${process.version} on ${cpus().length} cores of ${cpus()[0].model}`);
  console.log(`Running ${names.join(", ")}${positionals.length > 0 ? "" : ": about an hour"}`);
  // Every server and command runs as it does in the image.
  Object.assign(ENV, IMAGE_ENV);
  let held = true;
  for (const name of names) {
    held = (await PARTS[name]({ ...values, rounds, sequences: count })) && held;
    await cleanUp();
  }
  return held;
});
