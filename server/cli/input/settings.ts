// The flags of the commands that run until they are stopped.
import type { Option } from "commander";
import { LIMITS } from "../../options.js";
import { setting } from "./usage.js";
import { duration, formatDuration, oneOf, wholeNumber } from "./values.js";

export type NumberName = keyof typeof LIMITS;

/** The flag of a server's number option: `reserveAheadMs` is `--reserve-ahead <duration>`. */
export function numberSetting(name: NumberName): Option {
  const limit = LIMITS[name];
  const flag = flagOf(name.replace(/Ms$/, ""));
  if (!name.endsWith("Ms")) {
    return setting(`${flag} <number>`, limit.help)
      .argParser(wholeNumber(limit))
      .default(limit.initial);
  }
  return setting(`${flag} <duration>`, limit.help)
    .argParser(duration(limit))
    .default(limit.initial, formatDuration(limit.initial ?? 0));
}

/** `maxWindow` is `--max-window`. */
export function flagOf(name: string): string {
  return `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}

export function logLevelSetting(): Option {
  return setting("--log-level <level>", "debug, info, warn, error or silent")
    .argParser(oneOf("debug", "info", "warn", "error", "silent"))
    .default("info");
}
