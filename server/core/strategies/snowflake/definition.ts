import {
  checkBits,
  checkTick,
  DEFAULT_LAYOUT,
  type SnowflakeBits,
  type SnowflakeLayout,
} from "../../../../client/codec/layout.js";
import { checkName } from "../../../../client/common/limits.js";
import { CLOCK_TOLERANCE_MS } from "../../protocol/clock.js";
import { type Definition, invalidDefinition, type WorkerRange } from "../../protocol/definition.js";
import type { Member } from "../../protocol/membership.js";
import { countWorkers, parseWorkers } from "./workers.js";

export interface SnowflakeDefinition extends Definition, SnowflakeLayout {
  readonly strategy: "snowflake";
  readonly workers: readonly WorkerRange[];
  readonly maxWindowMs: number;
}

const DEFAULT_MAX_WINDOW_MS = 5 * 60_000;

export function defineSnowflake(
  name: string,
  options: {
    epochMs?: number;
    bits?: SnowflakeBits;
    workers?: string;
    maxWindowMs?: number;
    tickMs?: number;
    counterFirst?: boolean;
  },
  nowMs: number,
): SnowflakeDefinition {
  checkName(name, "name");
  const { epochMs = DEFAULT_LAYOUT.epochMs, maxWindowMs = DEFAULT_MAX_WINDOW_MS } = options;
  const { time, datacenter, worker, counter } = options.bits ?? DEFAULT_LAYOUT.bits;
  const bits = { time, datacenter, worker, counter };
  checkBits(bits, 63);
  if (!(epochMs >= 0 && epochMs <= nowMs)) {
    throw invalidDefinition(
      `epoch must be between 1970 and now (${new Date(nowMs).toISOString()}), not in the future`,
    );
  }
  if (!(Number.isInteger(maxWindowMs) && maxWindowMs >= 1000 && maxWindowMs <= 86_400_000)) {
    throw invalidDefinition(
      `max-window must be whole milliseconds from 1s to 24h; got ${maxWindowMs}ms`,
    );
  }
  const { tickMs = 1, counterFirst } = options;
  checkTick(tickMs);
  // Left out at their defaults, as in the definitions that are stored already.
  const layout = {
    epochMs,
    bits,
    ...(tickMs > 1 && { tickMs }),
    ...(counterFirst && { counterFirst }),
  };
  const lastMs = lastTimeMs(layout);
  if (lastMs < nowMs) {
    throw invalidDefinition(
      `${time} time bits from this epoch ran out on ${new Date(lastMs).toISOString()}: ` +
        "choose a later epoch or more time bits",
    );
  }
  const workers = parseWorkers(options.workers ?? "", bits);
  return { name, strategy: "snowflake", ...layout, workers, maxWindowMs };
}

/** The last millisecond that the time bits hold. */
export function lastTimeMs(layout: SnowflakeLayout): number {
  return layout.epochMs + 2 ** layout.bits.time * (layout.tickMs ?? 1) - 1;
}

/** The latest time that a predecessor, lost at `closedAtMs`, may have put into a window. */
export function closedUntilMs({ maxWindowMs }: SnowflakeDefinition, closedAtMs: number): number {
  return closedAtMs + maxWindowMs + 2 * CLOCK_TOLERANCE_MS;
}

export function isSnowflake(definition: Definition): definition is SnowflakeDefinition {
  return definition.strategy === "snowflake";
}

/** When the first of its worker numbers that these members own open, if none is open now. */
export function allClosedUntil(
  definition: SnowflakeDefinition,
  owners: { members: readonly Member[]; step: number },
  nowMs: number,
): Date | undefined {
  const { members, step } = owners;
  const times = members
    .filter(({ offset }) => countWorkers(definition.workers, { step, offsets: [offset] }) > 0)
    .map(({ closedAtMs }) => closedUntilMs(definition, closedAtMs));
  return times.length > 0 && Math.min(...times) >= nowMs ? new Date(Math.min(...times)) : undefined;
}
