// npm run defences:pin [-- DEFENCE...]: finds a new seed for each defence whose own no longer exposes it.
import { readFileSync, writeFileSync } from "node:fs";
import { DEFENCES, exposes, findSeed } from "./defences.js";

const FILE = new URL("seeds.json", import.meta.url);
const known = Object.keys(DEFENCES);
const names = process.argv.length > 2 ? process.argv.slice(2) : known;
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
    seeds[name] = await findSeed(name);
    console.log(`${name}: ${seeds[name]}`);
    writeFileSync(FILE, `${JSON.stringify(seeds, known, 2)}\n`);
  } catch (error) {
    console.error(error.message);
    process.exitCode = 1;
  }
}
