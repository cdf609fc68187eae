// What the `sequence` and `number` commands share.
import type { Command } from "commander";
import type { ConnectFlags } from "../../input/connect.js";
import { examples } from "../../input/usage.js";
import { wholeBigint } from "../../input/values.js";

export type SequenceFlags = ConnectFlags & { json?: boolean };

const NAMED_MAXIMA = new Map([
  ["int32", 2n ** 31n - 1n],
  ["js-safe", 2n ** 53n - 1n],
]);

export const HELP = {
  max: "no ID is above it: a number, int32 or js-safe",
  template: "how its IDs are written, such as INV-{yyyy}-{n:6}; it never changes",
  secretFile: "the key of the template's secret, in hex; default: a random one",
  workers: "the worker numbers it may use, such as 0-31,44-1023",
  headroom: "the most values used with a node down, and the most that a recovery skips",
};

export function parseMax(text: string): bigint {
  return NAMED_MAXIMA.get(text.trim().toLowerCase()) ?? wholeBigint(1n)(text);
}

export function subcommand(
  parent: Command,
  usage: string,
  description: string,
  ...samples: string[]
): Command {
  return parent
    .command(usage)
    .description(description)
    .option("--json", "print JSON")
    .addHelpText("after", examples(...samples.map((sample) => `${parent.name()} ${sample}`)));
}
