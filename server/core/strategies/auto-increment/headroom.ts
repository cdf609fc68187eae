import { invalidDefinition } from "../../protocol/definition.js";
import { larger, smaller } from "../../protocol/records.js";
import type { AutoIncrementDefinition } from "./definition.js";

/**
 * How far above the highest mark the ceiling is put. It is what a cluster can use while a node is
 * away, and what it skips when a node is lost. So it is never above a quarter of what is left.
 */
export function headroomAt(
  definition: AutoIncrementDefinition,
  highest: bigint,
  step: number,
): bigint {
  const { max, headroom = defaultHeadroom(definition, highest) } = definition;
  return larger(8n * BigInt(step), smaller(headroom, (max - highest) / 4n));
}

export function checkHeadroom({ start, max, headroom = 0n }: AutoIncrementDefinition): void {
  const most = (max - start + 1n) / 4n;
  if (headroom <= most) return;
  throw invalidDefinition(
    `headroom must be at most ${most}, a quarter of the range up to ${max}, since the loss of a ` +
      `node skips that many values; got ${headroom}. Leave it out, or raise the maximum`,
  );
}

function defaultHeadroom({ max }: AutoIncrementDefinition, highest: bigint): bigint {
  return smaller(2n ** 40n, (max - highest) / 64n);
}

/** The most values that a client should hold unused. A node grants an eighth of it at a time. */
export function holdingLimit(
  definition: AutoIncrementDefinition,
  highest: bigint,
  step: number,
): bigint {
  const limit = smaller(
    headroomAt(definition, highest, step),
    defaultHeadroom(definition, highest),
  );
  return larger(8n * BigInt(step), limit);
}

/** `value` plus the headroom there, and never past the maximum. */
export function headroomAbove(
  definition: AutoIncrementDefinition,
  value: bigint,
  step: number,
): bigint {
  return smaller(definition.max, value + headroomAt(definition, value, step));
}

/** The room under a ceiling as a share of the headroom; 1 if it can rise no further. */
export function headroomLeft(
  definition: AutoIncrementDefinition,
  at: { highest: bigint; ceiling: bigint; step: number },
): number {
  if (at.ceiling >= definition.max) return 1;
  const left =
    Number(at.ceiling - at.highest) / Number(headroomAt(definition, at.highest, at.step));
  return Math.min(1, Math.max(0, left));
}

/** Whether the loss of a node would skip more than any headroom may. */
export function isFar(
  { max }: AutoIncrementDefinition,
  { highest, ceiling, step }: { highest: bigint; ceiling: bigint; step: number },
): boolean {
  return ceiling - highest > larger(8n * BigInt(step), (max - highest) / 4n);
}
