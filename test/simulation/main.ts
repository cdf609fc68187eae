// npm run simulate -- [--from SEED] [--count N] [--trace] [--without DEFENCE]
import { parseArgs } from "node:util";
import { WITHOUT } from "./doubles.js";
import { GAPLESS_WITHOUT } from "./gapless-doubles.js";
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
const totals = { ids: 0, faults: 0, failed: 0 };
for (let seed = from; seed < from + count; seed++) {
  try {
    const { ids, faults } = await run(seed, { trace: values.trace && console.log });
    totals.ids += ids;
    totals.faults += faults;
  } catch (error) {
    totals.failed++;
    console.log(`seed ${seed}: ${values.trace ? error.stack : error.message}`);
  }
}
const seconds = Math.round(performance.now() / 1000);
console.log(
  `${count} seeds from ${from}: ${totals.failed} failed. ${totals.faults} faults and ` +
    `${totals.ids} IDs in the others, in ${seconds} s`,
);
process.exitCode = totals.failed > 0 ? 1 : 0;
