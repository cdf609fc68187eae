// What the strategies share whose IDs count from a start up to a maximum.
import { TicketdError } from "../../../client/common/errors.js";
import { MAX_ID } from "../../../client/common/limits.js";
import { type Definition, invalidDefinition, type Settings } from "../protocol/definition.js";
import { problem } from "../protocol/problem.js";
import { LOW_SHARE, type Progress, type ShareLeft, type SettingsChange } from "./strategy.js";

export interface CountingDefinition extends Definition {
  readonly start: bigint;
  readonly max: bigint;
}

export function defineRange({ start = 1n, max = MAX_ID }: { start?: bigint; max?: bigint }): {
  start: bigint;
  max: bigint;
} {
  if (max < 1n || max > MAX_ID)
    throw invalidDefinition(`max must be from 1 to ${MAX_ID}; got ${max}`);
  if (start < 1n || start > max) {
    throw invalidDefinition(`start must be from 1 to the maximum, ${max}; got ${start}`);
  }
  return { start, max };
}

export function checkPast({ max }: CountingDefinition, past: bigint): void {
  if (past >= 0n && past < max) return;
  throw new TicketdError(
    "INVALID_ARGUMENT",
    `past must be from 0 to below the sequence's maximum, ${max}; got ${past}`,
  );
}

export function valuesLeft(
  { name, start, max }: CountingDefinition,
  { highest }: Progress,
): ShareLeft {
  const share = Math.max(0, Number(max - highest) / Number(max - start + 1n));
  return share < LOW_SHARE
    ? { share, warning: problem("range-low", { sequence: name, max }) }
    : { share };
}

export function maxSetting(
  { name, max: before }: CountingDefinition,
  { max }: SettingsChange,
): Settings {
  if (max === undefined) return {};
  if (max >= before) return { max };
  throw invalidDefinition(`the max of sequence "${name}" only rises, and is ${before}; got ${max}`);
}
