import { formatBits } from "../../../../client/codec/layout.js";
import { invalidDefinition } from "../../protocol/definition.js";
import { problem, type SequenceProblem } from "../../protocol/problem.js";
import { currentOf, type SequenceRecord } from "../../protocol/records.js";
import type { Conditions } from "../../protocol/verdict.js";
import { ReserveIssuer } from "../../serving/reserve-issuer.js";
import { LOW_SHARE, type Strategy } from "../strategy.js";
import {
  allClosedUntil,
  closedUntilMs,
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

  isOwnMark: (definition, { slot, mark }, { offset, closedAtMs }, step) =>
    ownerOf(slot, step) === offset && mark > closedUntilMs(definition, closedAtMs),

  checkNew({ epochMs }, nowMs) {
    if (epochMs * 1000 < EARLIEST_LIKELY_EPOCH_MS || epochMs * 1000 > nowMs) return;
    throw invalidDefinition(
      `epoch ${epochMs} is in milliseconds, which makes it January 1970. If you meant seconds, ` +
        `give ${epochMs * 1000}`,
    );
  },

  problemsOf(record, conditions) {
    const { membership, nowMs, granting, timeConfirmed, causes } = conditions;
    const definition = currentOf(record);
    const [sequence, lastMs] = [definition.name, lastTimeMs(definition)];
    if (granting.length === 0) return [];
    if (!timeConfirmed) return [problem("clocks-disagree", { sequence, causes: causes() })];
    if (nowMs > lastMs) return [problem("time-exhausted", { sequence, lastMs })];
    const until = allClosedUntil(definition, { members: granting, step: membership.step }, nowMs);
    if (until) return [problem("workers-closed", { sequence, untilMs: until.getTime() })];
    return [...checkWorkers(definition, record, conditions)];
  },

  rangeLeft(definition, { nowMs }) {
    const lastMs = lastTimeMs(definition);
    const share = Math.min(1, Math.max(0, (lastMs - nowMs) / (lastMs + 1 - definition.epochMs)));
    if (share >= LOW_SHARE && lastMs - nowMs > YEAR_MS) return { share };
    return { share, warning: problem("time-low", { sequence: definition.name, lastMs }) };
  },
};

function* checkWorkers(
  definition: SnowflakeDefinition,
  { marks }: SequenceRecord,
  { membership: { step, members }, granting, nowMs, causes }: Conditions,
): Generator<SequenceProblem> {
  const { name: sequence, workers } = definition;
  const offsets = members.map((member) => member.offset);
  const owners = offsets.filter((offset) => countWorkers(workers, { step, offsets: [offset] }) > 0);
  const busy = marks.filter(({ mark }) => mark >= nowMs).map(({ slot }) => slot);
  // Only these can give a new server a number.
  const open = granting
    .filter(({ closedAtMs }) => closedUntilMs(definition, closedAtMs) < nowMs)
    .map((member) => member.offset);
  const total = countWorkers(workers, { step, offsets: open });
  const free = countWorkers(workers, { step, offsets: open }, busy);
  const [offset, another] = owners;
  if (!granting.some((member) => owners.includes(member.offset))) {
    yield problem("workers-away", { sequence, causes: causes() });
  } else if (free <= total / 10) {
    yield problem("workers-few", { sequence, free, total });
  } else if (offset && !another && offsets.length > 1) {
    yield problem("workers-on-one-node", { sequence, offset });
  }
}
