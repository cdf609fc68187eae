import { Option } from "commander";
import { TicketdError } from "../../../client/common/errors.js";
import { Code } from "../../../client/common/reasons.js";

/** The command line is wrong, and running it again would not help: exit code 2. */
export class UsageError extends Error {}

export function isUsageError(error: unknown): boolean {
  return (
    error instanceof UsageError ||
    error instanceof RangeError ||
    (error instanceof TicketdError && error.code === Code.INVALID_ARGUMENT)
  );
}

export function examples(...commands: string[]): string {
  return ["\nExamples:", ...commands.map((command) => `  ticketd ${command}`)].join("\n");
}

/** A flag that is also a variable: `--reserve-ahead` is `TICKETD_RESERVE_AHEAD`. */
export function setting(flags: string, description: string): Option {
  const option = new Option(flags, description);
  return option.env(`TICKETD_${option.name().toUpperCase().replaceAll("-", "_")}`);
}

/** A setting that may repeat, and whose values are lists themselves. */
export function listSetting(flags: string, description: string, separator = /\s+/): Option {
  return setting(flags, description).argParser((text, earlier: string[] | undefined) => [
    ...(earlier ?? []),
    ...text.split(separator).filter(Boolean),
  ]);
}
