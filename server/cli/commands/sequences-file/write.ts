// Sequences as the sequences file has them.
import { stringify } from "yaml";
import type { Sequence } from "../../../../client/index.js";
import { flagOf } from "../../input/settings.js";
import { strategyOf } from "../sequence/strategies.js";
import type { Fields } from "../sequence/strategy.js";

export const NO_BACKUP =
  "This holds no marks and no secrets, and is no backup: on another cluster, each sequence starts again.";

/** What defines a sequence today, by the names of `create`'s flags. */
export function flagsOf(sequence: Sequence): Fields {
  const [name, strategy] = strategyOf(sequence);
  if (!strategy) {
    throw new Error(
      `sequence "${sequence.name}" has a strategy that needs a newer ticketd command`,
    );
  }
  const fields = strategy.fields(sequence);
  const own = Object.fromEntries(strategy.flags.map((flag) => [flag, fields[flag]]));
  return { strategy: name, ...own, template: sequence.template, retired: sequence.retired };
}

export function entryOf(sequence: Sequence): string {
  const fields = Object.entries(flagsOf(sequence))
    .filter(([, value]) => value !== undefined && value !== "")
    .map(([name, value]) => [flagOf(name).slice(2), value]);
  // With `compat`, other programs' readers too take 04:00 for text.
  const options = { compat: "yaml-1.1", lineWidth: 0 };
  return stringify({ [sequence.name]: Object.fromEntries(fields) as Fields }, options).trimEnd();
}
