// npm run simulate -- [--from SEED] [--count N] [--trace] [--without DEFENCE]
import { parseArgs } from "node:util";
import { WITHOUT } from "./doubles.js";
import { GAPLESS_WITHOUT } from "./gapless-doubles.js";
import { Tally } from "./tally.js";
import { simulate } from "./world.js";

const { values } = parseArgs({
  options: {
    from: { type: "string", default: "0" },
    count: { type: "string", default: "1000" },
    trace: { type: "boolean" },
    without: { type: "string" },
  },
});
const [from, count] = [Number(values.from), Number(values.count)];
const doubles = { ...WITHOUT, ...GAPLESS_WITHOUT };
const run = values.without === undefined ? simulate : doubles[values.without];
if (!run || !Number.isInteger(from) || !Number.isInteger(count)) {
  const defences = Object.keys(doubles).join(", ");
  console.error(`--from and --count are whole numbers, and --without is one of: ${defences}`);
  process.exit(2);
}

// Refusals are routine, and their stack traces would take a tenth of the time.
if (!values.trace) Error.stackTraceLimit = 0;
const totals = { faults: 0, failed: 0 };
const tally = new Tally();
for (let seed = from; seed < from + count; seed++) {
  try {
    const result = await run(seed, { trace: values.trace && console.log });
    tally.add(result);
    totals.faults += result.faults;
  } catch (error) {
    totals.failed++;
    console.log(`seed ${seed}: ${values.trace ? error.stack : error.message}`);
  }
}
const seconds = Math.round(performance.now() / 1000);
console.log(
  `${count} seeds from ${from}: ${totals.failed} failed, in ${seconds} s. ` +
    `The others had ${totals.faults} faults.\n${tally}`,
);
process.exitCode = totals.failed > 0 || tally.tooFew.length > 0 ? 1 : 0;
