// npm run defences:pin -- [--most SEEDS] [DEFENCE...]
// Finds a new seed for each defence that its own no longer exposes.
import { readFileSync, writeFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { DEFENCES, exposes, findSeed } from "./defences.js";

const FILE = new URL("seeds.json", import.meta.url);
const known = Object.keys(DEFENCES);
const { values, positionals } = parseArgs({
  options: { most: { type: "string" } },
  allowPositionals: true,
});
const names = positionals.length > 0 ? positionals : known;
if (!names.every((name) => known.includes(name))) {
  console.error(`Each argument is one of: ${known.join(", ")}`);
  process.exit(2);
}

// Refusals are routine, and their stack traces would take a tenth of the time.
Error.stackTraceLimit = 0;
const seeds = JSON.parse(readFileSync(FILE, "utf8"));
for (const name of names) {
  try {
    if (name in seeds && (await exposes(name, seeds[name]))) continue;
    seeds[name] = await findSeed(name, values.most && Number(values.most));
    console.log(`${name}: ${seeds[name]}`);
    writeFileSync(FILE, `${JSON.stringify(seeds, known, 2)}\n`);
  } catch (error) {
    console.error(error.message);
    process.exitCode = 1;
  }
}
