import { formatBits } from "../../../../client/codec/layout.js";
import { invalidDefinition } from "../../protocol/definition.js";
import type { Membership } from "../../protocol/membership.js";
import { currentOf, type SequenceRecord } from "../../protocol/records.js";
import { ReserveIssuer } from "../../serving/reserve-issuer.js";
import { LOW_SHARE, type Strategy } from "../strategy.js";
import {
  allClosedUntil,
  closedUntilMs,
  describeClosed,
  lastTimeMs,
  type SnowflakeDefinition,
} from "./definition.js";
import { WindowReserve } from "./window-reserve.js";
import { countWorkers, formatWorkers, ownerOf, parseWorkers } from "./workers.js";

const EARLIEST_LIKELY_EPOCH_MS = Date.UTC(2000, 0, 1);
const YEAR_MS = 365.25 * 86_400_000;

/** Snowflake: an ID is a time, a worker number that one server holds at that time, and a counter. */
export const snowflake: Strategy<SnowflakeDefinition> = {
  title: "a Snowflake",
  createIssuer: (record, context) => new ReserveIssuer(new WindowReserve(record, context), context),
  flagsOf: ({ epochMs, bits, workers, maxWindowMs, tickMs, counterFirst }) =>
    `--epoch ${new Date(epochMs).toISOString()} --bits ${formatBits(bits)} ` +
    `--workers ${formatWorkers(workers)} --max-window ${maxWindowMs / 1000}s` +
    `${tickMs ? ` --tick ${tickMs}ms` : ""}${counterFirst ? " --counter-first" : ""}`,
  settingsFor: ({ bits }, { workers }) =>
    workers === undefined ? {} : { workers: parseWorkers(workers, bits) },
  datacenterBits: ({ bits }) => bits.datacenter,
  isClosed: (record, membership, nowMs) =>
    Boolean(allClosedUntil(currentOf(record), membership, nowMs)),

  isOwnMark: (definition, { slot, mark }, { offset, closedAtMs }, step) =>
    ownerOf(slot, step) === offset && mark > closedUntilMs(definition, closedAtMs),

  checkNew({ epochMs }, nowMs) {
    if (epochMs * 1000 < EARLIEST_LIKELY_EPOCH_MS || epochMs * 1000 > nowMs) return;
    throw invalidDefinition(
      `epoch ${epochMs} is in milliseconds, which makes it January 1970. If you meant seconds, ` +
        `give ${epochMs * 1000}`,
    );
  },

  problemsOf(record, membership, nowMs) {
    const definition = currentOf(record);
    const closedUntil = allClosedUntil(definition, membership, nowMs);
    if (closedUntil) return [describeClosed(definition, closedUntil)];
    return [...checkWorkers(definition, record, membership, nowMs)];
  },

  rangeLeft(definition, { nowMs }) {
    const lastMs = lastTimeMs(definition);
    const share = Math.min(1, Math.max(0, (lastMs - nowMs) / (lastMs + 1 - definition.epochMs)));
    if (share >= LOW_SHARE && lastMs - nowMs > YEAR_MS) return { share };
    return {
      share,
      warning:
        `the time bits of sequence "${definition.name}" run out on ${new Date(lastMs).toISOString()}. ` +
        "Create a sequence with more room and move callers to it",
    };
  },
};

function* checkWorkers(
  { name, workers }: SnowflakeDefinition,
  { marks }: SequenceRecord,
  { step, members }: Membership,
  nowMs: number,
): Generator<string> {
  const offsets = members.map((member) => member.offset);
  const owners = offsets.filter((offset) => countWorkers(workers, { step, offsets: [offset] }) > 0);
  const busy = marks.filter(({ mark }) => mark >= nowMs).map(({ slot }) => slot);
  const total = countWorkers(workers, { step, offsets });
  const free = countWorkers(workers, { step, offsets }, busy);
  if (free <= total / 10) {
    yield (
      `sequence "${name}" has ${free} of ${total} worker numbers free. Run fewer servers, ` +
      "restart them less often, fill vacant offsets, or move to a layout with more numbers"
    );
  } else if (owners.length === 1 && offsets.length > 1) {
    yield (
      `all worker numbers of sequence "${name}" belong to offset ${owners.join()}, so it ` +
      "stops when that node does. Give it --workers that span more offsets, with `ticketd sequence update`"
    );
  }
}
