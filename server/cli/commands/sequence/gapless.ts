import { UsageError } from "../../input/usage.js";
import { datingFields, datingOf, eachPeriod, majorityWarnings } from "./rounds.js";
import type { StrategyFlags } from "./strategy.js";

export const gapless: StrategyFlags = {
  field: "gapless",
  flags: ["start", "max", "dated", "zone", "yearStarts", "dayStarts"],

  define(name, flags) {
    const { start, max, dated, zone, yearStarts, dayStarts } = flags;
    if (dated) return { name, gapless: { start, max, dated: datingOf(flags) } };
    if ((yearStarts ?? dayStarts) === undefined) return { name, gapless: { start, max, zone } };
    throw new UsageError("--year-starts and --day-starts need --dated day, month or year");
  },

  fields: ({ gapless: { start, max, dated, zone } = {}, closed }) => ({
    start,
    max,
    zone,
    ...datingFields(dated),
    closed,
  }),

  moreFields: () => ({}),

  explain({ name, closed, gapless: { start = 1n, dated } = {} }) {
    const counts = `Each scope counts from ${start} with no gaps`;
    const next = closed
      ? [
          "It is CLOSED: numbers may be in use that its ledger lacks.",
          "Export each document's scope, key and number from your own data, and run:",
          `  ticketd number import ${name} --file CSV --reopen`,
        ]
      : [`The same key always gets the same number: ticketd number assign ${name} --key KEY`];
    return [dated ? `${counts}, ${eachPeriod(dated)}.` : `${counts}.`, ...next];
  },

  warnings: (_, admin) => majorityWarnings("a gapless", admin),
};
