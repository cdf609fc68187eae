import { isDeepStrictEqual } from "node:util";
import {
  checkBits,
  DEFAULT_LAYOUT,
  formatBits,
  type SnowflakeBits,
  type SnowflakeLayout,
} from "../../../client/codec/layout.js";
import { TicketdError } from "../../../client/common/errors.js";
import { checkName, MAX_ID } from "../../../client/common/limits.js";
import { formatWorkers, parseWorkers, type WorkerRange } from "../strategies/snowflake/workers.js";

export interface SnowflakeDefinition extends SnowflakeLayout {
  readonly name: string;
  readonly strategy: "snowflake";
  readonly workers: readonly WorkerRange[];
  readonly maxWindowMs: number;
}

export interface AutoIncrementDefinition {
  readonly name: string;
  readonly strategy: "auto-increment";
  readonly start: bigint;
  readonly max: bigint;
}

/** Has every default filled in and one spelling for each value, so equal means the same. */
export type Definition = SnowflakeDefinition | AutoIncrementDefinition;

const DEFAULT_MAX_WINDOW_MS = 5 * 60_000;
const YEAR_MS = 365.25 * 86_400_000;

const invalid = (message: string) => new TicketdError("INVALID_DEFINITION", message);

export function defineSnowflake(
  name: string,
  options: { epochMs?: number; bits?: SnowflakeBits; workers?: string; maxWindowMs?: number },
  nowMs: number,
): SnowflakeDefinition {
  checkName(name, "name");
  const { epochMs = DEFAULT_LAYOUT.epochMs, maxWindowMs = DEFAULT_MAX_WINDOW_MS } = options;
  const { time, datacenter, worker, counter } = options.bits ?? DEFAULT_LAYOUT.bits;
  const bits = { time, datacenter, worker, counter };
  checkBits(bits, 63);
  if (!(epochMs >= 0 && epochMs <= nowMs)) {
    throw invalid(
      `epoch must be between 1970 and now (${new Date(nowMs).toISOString()}), not in the future`,
    );
  }
  if (!(Number.isInteger(maxWindowMs) && maxWindowMs >= 1000 && maxWindowMs <= 86_400_000)) {
    throw invalid(`max-window must be whole milliseconds from 1s to 24h; got ${maxWindowMs}ms`);
  }
  const lastMs = lastTimeMs({ epochMs, bits });
  if (lastMs < nowMs) {
    throw invalid(
      `${time} time bits from this epoch ran out on ${new Date(lastMs).toISOString()}: ` +
        "choose a later epoch or more time bits",
    );
  }
  const workers = parseWorkers(options.workers ?? "", bits);
  return { name, strategy: "snowflake", epochMs, bits, workers, maxWindowMs };
}

export function defineAutoIncrement(
  name: string,
  { start = 1n, max = MAX_ID }: { start?: bigint; max?: bigint },
): AutoIncrementDefinition {
  checkName(name, "name");
  if (max < 1n || max > MAX_ID) throw invalid(`max must be from 1 to ${MAX_ID}; got ${max}`);
  if (start < 1n || start > max) {
    throw invalid(`start must be from 1 to the maximum, ${max}; got ${start}`);
  }
  return { name, strategy: "auto-increment", start, max };
}

export function isSameDefinition(a: Definition, b: Definition): boolean {
  return a === b || isDeepStrictEqual(a, b);
}

/** The flags of `ticketd sequence create` that give this definition. */
export function formatDefinition(definition: Definition): string {
  if (definition.strategy === "auto-increment") {
    return `--strategy auto-increment --start ${definition.start} --max ${definition.max}`;
  }
  const { epochMs, bits, workers, maxWindowMs } = definition;
  return (
    `--strategy snowflake --epoch ${new Date(epochMs).toISOString()} --bits ${formatBits(bits)} ` +
    `--workers ${formatWorkers(workers)} --max-window ${maxWindowMs / 1000}s`
  );
}

/** The last millisecond that the time bits hold. */
export function lastTimeMs(layout: SnowflakeLayout): number {
  return layout.epochMs + 2 ** layout.bits.time - 1;
}

/** How far a sequence has come: the time for Snowflake, the highest mark for auto-increment. */
export interface Progress {
  readonly nowMs: number;
  readonly highest: bigint;
}

/** The share of a sequence's lifetime or values that is left, from 0 to 1. */
export function rangeLeft(definition: Definition, { nowMs, highest }: Progress): number {
  const share =
    definition.strategy === "snowflake"
      ? (lastTimeMs(definition) - nowMs) / 2 ** definition.bits.time
      : Number(definition.max - highest) / Number(definition.max - definition.start + 1n);
  return Math.min(1, Math.max(0, share));
}

/** Warns from the last tenth of a range, or the last year of a lifetime, onwards. */
export function rangeWarning(definition: Definition, progress: Progress): string | undefined {
  const low = rangeLeft(definition, progress) < 0.1;
  const cure = "Create a sequence with more room and move callers to it";
  if (definition.strategy === "auto-increment") {
    if (!low) return undefined;
    return `sequence "${definition.name}" has under a tenth of its range left, up to ${definition.max}. ${cure}`;
  }
  const lastMs = lastTimeMs(definition);
  if (!low && lastMs - progress.nowMs > YEAR_MS) return undefined;
  return `the time bits of sequence "${definition.name}" run out on ${new Date(lastMs).toISOString()}. ${cure}`;
}
