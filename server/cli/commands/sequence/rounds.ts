// What ordered and gapless sequences share: a calendar, and the need for a majority.
import type { Admin, Sequence } from "../../../../client/index.js";
import type { DefinitionFlags, Fields } from "./strategy.js";

type Dating = NonNullable<NonNullable<Sequence["ordered"]>["dated"]>;

/** By the numbers of `DatingPeriod`. Importing that would load gRPC for every command. */
const PERIODS = ["unknown", "day", "month", "year"];

export function datingOf(flags: DefinitionFlags): Dating | undefined {
  const { dated, zone, digits, yearStarts, dayStarts } = flags;
  // eslint-disable-next-line @typescript-eslint/no-unsafe-enum-assignment -- see PERIODS
  return dated && { period: PERIODS.indexOf(dated), zone, digits, yearStarts, dayStarts };
}

export function datingFields(dating: Dating | undefined): Fields {
  if (!dating) return {};
  const { period, zone, digits, yearStarts, dayStarts } = dating;
  return { dated: PERIODS[period], zone, digits, yearStarts, dayStarts };
}

/** Such as "each day in UTC". */
export function eachPeriod({ period, zone = "UTC" }: Dating): string {
  return `each ${PERIODS[period] ?? "period"} in ${zone}`;
}

/** `title` is such as "an ordered". */
export async function majorityWarnings(title: string, admin: Admin): Promise<string[]> {
  // The sequence is there by now, so a failure of this call must not fail the command.
  const { nodes = [] } = (await admin.getStatus().catch(() => undefined)) ?? {};
  const count = new Set(nodes.map(({ offset }) => offset).filter(Boolean)).size;
  if (count === 0 || count >= 3) return [];
  return [
    `${title} sequence needs a majority of the nodes. This cluster has ` +
      (count === 1 ? "one, so while it" : "two, so while either") +
      " is down, every call of this sequence fails at once: there is no failover, and no " +
      "reserve. Three nodes survive the loss of one; add with `ticketd node add`",
  ];
}
