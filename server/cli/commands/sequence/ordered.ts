import type { Sequence } from "../../../../client/index.js";
import { grouped } from "../../output/output.js";
import { UsageError } from "../../input/usage.js";
import type { StrategyFlags } from "./strategy.js";

/** By the numbers of `DatingPeriod`. Importing that would load gRPC for every command. */
const PERIODS = ["unknown", "day", "month", "year"];

export const ordered: StrategyFlags = {
  field: "ordered",
  flags: ["start", "max", "dated", "zone", "digits"],

  define(name, { start, max, dated, zone, digits }) {
    if (dated === undefined) {
      if ((zone ?? digits) === undefined) return { name, ordered: { start, max } };
      throw new UsageError("--zone and --digits need --dated day, month or year");
    }
    if ((start ?? max) !== undefined) {
      throw new UsageError("--start and --max do not apply with --dated: the date sets the range");
    }
    return {
      name,
      // eslint-disable-next-line @typescript-eslint/no-unsafe-enum-assignment -- see PERIODS
      ordered: { dated: { period: PERIODS.indexOf(dated), zone: zone?.trim(), digits } },
    };
  },

  fields({ ordered: { start, max, dated } = {}, highestMark, closed }) {
    const range = dated
      ? { dated: PERIODS[dated.period], zone: dated.zone, digits: dated.digits }
      : { start, max };
    return { ...range, highestMark, closed };
  },

  moreFields: () => ({}),

  explain: (sequence) => [
    "Its IDs rise in the order of their calls, on all servers. A race or a fault can leave a gap.",
    ...explainDating(sequence),
    ...explainClosing(sequence),
  ],

  async warnings(_, admin) {
    // The sequence is there by now, so a failure of this call must not fail the command.
    const { nodes = [] } = (await admin.getStatus().catch(() => undefined)) ?? {};
    const count = new Set(nodes.map(({ offset }) => offset).filter(Boolean)).size;
    if (count === 0 || count >= 3) return [];
    return [
      "an ordered sequence needs a majority of the nodes. This cluster has " +
        (count === 1 ? "one, so while it" : "two, so while either") +
        " is down, every call of this sequence fails at once: there is no failover, and no " +
        "reserve. Three nodes survive the loss of one; add with `ticketd node add`",
    ];
  },
};

function explainDating({ ordered }: Sequence): string[] {
  if (!ordered?.dated) return [];
  const { period, zone = "UTC", digits = 6 } = ordered.dated;
  const most = grouped(10 ** digits - 1);
  return [`The counter starts at 1 each ${PERIODS[period]} in ${zone}, and ends at ${most}.`];
}

function explainClosing({ name, closed, highestMark }: Sequence): string[] {
  if (!closed) return [];
  return [
    `It is CLOSED: a majority of its nodes was lost, so IDs above ${highestMark} may be in use.`,
    "Find the highest ID in your own data, add a margin, and run:",
    `  ticketd sequence advance ${name} --past ID`,
  ];
}
