// Reads values as people type them. The parsers are for commander, which names the flag.
import { InvalidArgumentError } from "commander";
import parseDuration from "parse-duration";
import { MAX_ID } from "../../../client/common/limits.js";

/** Digits, which may be grouped by threes with "_" or ",". A ".000" could be thousands, so only ".0" goes. */
const WHOLE = /^\+?(\d+|\d{1,3}(?:[_,]\d{3})+)(?:\.00?)?$/;

export function wholeBigint(min: bigint, max = MAX_ID): (text: string) => bigint {
  return (text) => {
    const digits = WHOLE.exec(text.trim())?.[1];
    const value = digits === undefined ? undefined : BigInt(digits.replace(/\D/g, ""));
    if (value !== undefined && value >= min && value <= max) return value;
    throw new InvalidArgumentError(`It must be a whole number from ${min} to ${max}.`);
  };
}

export function wholeNumber({ min, max }: { min: number; max: number }): (text: string) => number {
  return (text) => Number(wholeBigint(BigInt(min), BigInt(max))(text));
}

/** A unit is required: "10" could be seconds or minutes. */
export function duration({ min, max }: { min: number; max: number }): (text: string) => number {
  return (text) => {
    const wellFormed =
      /^\s*(0|(\d+(\.\d+)? ?(ms|[smhd]|(sec|second|min|minute|hour|day)s?) ?)+)\s*$/i;
    const ms = wellFormed.test(text) ? Math.round(parseDuration(text) ?? NaN) : NaN;
    if (ms >= min && ms <= max) return ms;
    throw new InvalidArgumentError(
      `It must be a duration with a unit, such as 30s or 10m, from ${formatDuration(min)} to ` +
        `${formatDuration(max)}.`,
    );
  };
}

export function formatDuration(ms: number): string {
  const seconds = Math.round(ms / 1000);
  const [h, m, s] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60, seconds % 60];
  return `${h ? `${h}h` : ""}${m ? `${m}m` : ""}${s && !h ? `${s}s` : ""}` || "0s";
}

export function oneOf<const T extends string>(...choices: T[]): (text: string) => T {
  return (text) => {
    const tidied = text.trim().toLowerCase().replaceAll("_", "-");
    const choice = choices.find((choice) => choice === tidied);
    if (choice) return choice;
    throw new InvalidArgumentError(`It must be one of ${choices.join(", ")}.`);
  };
}

/** For a flag that may repeat, and whose values are lists themselves. */
export function listOf(separator = /\s+/): (text: string, earlier?: string[]) => string[] {
  return (text, earlier = []) => [...earlier, ...text.split(separator).filter(Boolean)];
}
