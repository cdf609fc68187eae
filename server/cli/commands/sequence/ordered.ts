import type { Sequence } from "../../../../client/index.js";
import { grouped } from "../../output/output.js";
import { UsageError } from "../../input/usage.js";
import { datingFields, datingOf, eachPeriod, majorityWarnings } from "./rounds.js";
import type { StrategyFlags } from "./strategy.js";

export const ordered: StrategyFlags = {
  field: "ordered",
  flags: ["start", "max", "dated", "zone", "digits"],

  define(name, flags) {
    const { start, max, dated, zone, digits } = flags;
    if (dated === undefined) {
      if ((zone ?? digits) === undefined) return { name, ordered: { start, max } };
      throw new UsageError("--zone and --digits need --dated day, month or year");
    }
    if ((start ?? max) !== undefined) {
      throw new UsageError("--start and --max do not apply with --dated: the date sets the range");
    }
    return { name, ordered: { dated: datingOf(flags) } };
  },

  fields({ ordered: { start, max, dated } = {}, highestMark, closed }) {
    return { ...(dated ? datingFields(dated) : { start, max }), highestMark, closed };
  },

  moreFields: () => ({}),

  explain: (sequence) => [
    "Its IDs rise in the order of their calls, on all servers. A race or a fault can leave a gap.",
    ...explainDating(sequence),
    ...explainClosing(sequence),
  ],

  warnings: (_, admin) => majorityWarnings("an ordered", admin),
};

function explainDating({ ordered }: Sequence): string[] {
  if (!ordered?.dated) return [];
  const most = grouped(10 ** (ordered.dated.digits ?? 6) - 1);
  return [`The counter starts at 1 ${eachPeriod(ordered.dated)}, and ends at ${most}.`];
}

function explainClosing({ name, closed, highestMark }: Sequence): string[] {
  if (!closed) return [];
  return [
    `It is CLOSED: a majority of its nodes was lost, so IDs above ${highestMark} may be in use.`,
    "Find the highest ID in your own data, add a margin, and run:",
    `  ticketd sequence advance ${name} --past ID --reopen`,
  ];
}
