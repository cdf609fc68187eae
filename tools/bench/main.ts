// npm run bench -- [PART...] [--rounds N] [--chart FILE.svg] [--only TEXT] [--sequences N]
// --sequences is how many `levelling` and `commands` have.
// --only keeps the rows of `ratios` whose name holds the text. It exits 1 on a wrong result, or
// if a figure misses its bar. Few have one: the rest differ too much from run to run to be judged.
import { fork } from "node:child_process";
import { once } from "node:events";
import { cpus } from "node:os";
import { parseArgs } from "node:util";
import { IMAGE_ENV } from "../../test/support/image.js";
import { defer, runScript } from "../../test/support/resources.js";
import { ENV } from "../../test/support/ticketd.js";
import { commands } from "./commands.js";
import { failover } from "./failover.js";
import { fairness } from "./fairness.js";
import { feed } from "./feed.js";
import { books } from "./gapless-books.js";
import { ledger } from "./gapless-ledger.js";
import { gapless } from "./gapless.js";
import { latency } from "./latency.js";
import { levelling } from "./levelling.js";
import { ordered } from "./ordered.js";
import { overload } from "./overload.js";
import { ratios } from "./ratios.js";
import { release } from "./release.js";
import { sequences } from "./sequences.js";
import { soak } from "./soak.js";

const PARTS = {
  ratios,
  release,
  ordered,
  overload,
  gapless,
  ledger,
  books,
  feed,
  latency,
  failover,
  fairness,
  sequences,
  levelling,
  commands,
  soak,
};

/** A part that shares a process with an earlier one can lose half of its rate. */
async function runApart(name, flags) {
  const part = fork(process.argv[1], [name, ...flags]);
  const exited = once(part, "exit");
  defer(() => (part.kill(), exited));
  const [code] = await exited;
  return code === 0;
}

await runScript(async () => {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      rounds: { type: "string", default: "3" },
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
  if (names.length === 1) {
    console.log(
      `\n${names[0]}, with Node ${process.version} on ${cpus().length} cores of ${cpus()[0].model}`,
    );
    // Every server and command runs as it does in the image.
    Object.assign(ENV, IMAGE_ENV);
    return PARTS[names[0]]({ ...values, rounds, sequences: count });
  }
  console.log(`Running ${names.join(", ")}${positionals.length > 0 ? "" : ": about an hour"}`);
  const flags = Object.entries(values).map(([flag, value]) => `--${flag}=${value}`);
  let held = true;
  for (const name of names) held = (await runApart(name, flags)) && held;
  return held;
});
