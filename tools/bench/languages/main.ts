// The figures of the libraries:
//   npm run bench:languages -- [prefetch] [inserts] [documents] [--rows N --documents N --rounds N]
import { cpus, loadavg } from "node:os";
import { parseArgs } from "node:util";
import { INVOICES } from "../../../test/languages/samples.js";
import { Fleet } from "../../../test/support/fleet.js";
import { Postgres } from "../../../test/support/postgres.js";
import { runScript } from "../../../test/support/resources.js";
import { percentile } from "../../../test/support/statistics.js";
import { BILLING_JOBS, measure, ORMS, PREFETCHES } from "./programs.js";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    rows: { type: "string", default: "100000" },
    documents: { type: "string", default: "50000" },
    rounds: { type: "string", default: "3" },
  },
});
const rounds = Number(values.rounds);
const round = (figure) => Number(figure.toPrecision(3));

/** The kinds take turns to go first. The first round warms up, and is not counted. */
async function compare(program, inputs) {
  const pair = ["ticketd", "baseline"];
  const kinds = Array.from({ length: rounds + 1 }, (_, at) => (at % 2 ? pair : pair.toReversed()));
  const figures = await measure(program, inputs, kinds.flat());
  return pair.map((kind) => percentile(figures[kind].slice(1), 0.5));
}

/** Each gives the rows of its table. */
const PARTS = {
  async *prefetch(address) {
    for (const [language, program] of Object.entries(PREFETCHES)) {
      const [ours, loop] = await compare(program, [address, "1"]);
      yield {
        language,
        "prefetch, million IDs/s": round(ours / 1e6),
        "clock and counter, million/s": round(loop / 1e6),
        "ratio (aim: 0.5 or more)": round(ours / loop),
      };
    }
  },

  async *inserts(address) {
    const database = await Postgres.create();
    for (const [orm, program] of Object.entries(ORMS)) {
      const inputs = [address, await database.createDatabase(), String(Math.ceil(values.rows / 5))];
      const [ours, own] = await compare(program, inputs);
      yield {
        orm,
        [`${values.rows} rows with ticketd, s`]: round(ours),
        "with Postgres's sequence, s": round(own),
        "ratio (aim: 1.3 or less)": round(ours / own),
      };
    }
  },

  /** Each job is a new process with a new scope, as at a month's end. The languages take turns. */
  async *documents(address) {
    const rateOf = async (language, scope) => {
      const inputs = [address, INVOICES.name, values.documents];
      return (await measure(BILLING_JOBS[language], inputs, [scope])).ticketd[0];
    };
    await rateOf("Go", "warm-up");
    const rates = Object.fromEntries(Object.keys(BILLING_JOBS).map((language) => [language, []]));
    for (let at = 0; at < rounds; at++) {
      for (const [language, own] of Object.entries(rates)) {
        own.push(await rateOf(language, `${language.slice(0, 2)}-${at}`));
      }
    }
    for (const [language, own] of Object.entries(rates)) {
      const [rate, baseline] = [own, rates.TypeScript].map((all) => percentile(all, 0.5));
      yield {
        language,
        [`${values.documents} documents, s`]: round(values.documents / rate),
        "documents/s": round(rate),
        "ratio to TypeScript (aim: 0.5 or more)": round(rate / baseline),
      };
    }
  },
};

await runScript(async () => {
  const unknown = positionals.find((name) => !Object.hasOwn(PARTS, name));
  if (unknown) throw new Error(`${unknown} is not one of ${Object.keys(PARTS).join(", ")}`);
  const { servers } = await Fleet.start({ nodes: 3, servers: 1, sequences: ["orders", INVOICES] });
  for (const name of positionals.length > 0 ? positionals : Object.keys(PARTS)) {
    const rows = [];
    for await (const row of PARTS[name](servers[0].address)) rows.push(row);
    console.table(rows);
  }
  console.log(`${cpus().length} cores of ${cpus()[0].model}, load ${loadavg()[1].toFixed(1)}.`);
  return true;
});
