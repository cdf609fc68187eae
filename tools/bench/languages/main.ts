// The figures of docs/other-languages.md: npm run bench:languages [-- --rows N --rounds N]
import { cpus, loadavg } from "node:os";
import { parseArgs } from "node:util";
import { Fleet } from "../../../test/support/fleet.js";
import { Postgres } from "../../../test/support/postgres.js";
import { runScript } from "../../../test/support/resources.js";
import { percentile } from "../../../test/support/statistics.js";
import { measure, ORMS, PREFETCHES } from "./programs.js";

const round = (figure) => Number(figure.toPrecision(3));

/** The kinds take turns to go first. The first round warms up, and is not counted. */
async function compare(program, inputs, rounds) {
  const pair = ["ticketd", "baseline"];
  const kinds = Array.from({ length: rounds + 1 }, (_, at) => (at % 2 ? pair : pair.toReversed()));
  const figures = await measure(program, inputs, kinds.flat());
  return pair.map((kind) => percentile(figures[kind].slice(1), 0.5));
}

await runScript(async () => {
  const { values } = parseArgs({
    options: {
      rows: { type: "string", default: "100000" },
      rounds: { type: "string", default: "3" },
    },
  });
  const rounds = Number(values.rounds);
  const [{ servers }, database] = await Promise.all([
    Fleet.start({ servers: 1 }),
    Postgres.create(),
  ]);
  const { address } = servers[0];

  const prefetches = {};
  for (const [language, program] of Object.entries(PREFETCHES)) {
    const [ours, loop] = await compare(program, [address, "1"], rounds);
    prefetches[language] = {
      "prefetch, million IDs/s": round(ours / 1e6),
      "clock and counter, million/s": round(loop / 1e6),
      "ratio (aim: 0.5 or more)": round(ours / loop),
    };
  }
  console.table(prefetches);

  const inserts = {};
  for (const [orm, program] of Object.entries(ORMS)) {
    const inputs = [address, await database.createDatabase(), String(Math.ceil(values.rows / 5))];
    const [ours, own] = await compare(program, inputs, rounds);
    inserts[orm] = {
      [`${values.rows} rows with ticketd, s`]: round(ours),
      "with Postgres's sequence, s": round(own),
      "ratio (aim: 1.3 or less)": round(ours / own),
    };
  }
  console.table(inserts);
  console.log(`${cpus().length} cores of ${cpus()[0].model}, load ${loadavg()[1].toFixed(1)}.`);
  return true;
});
