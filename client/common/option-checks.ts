import * as v from "valibot";
import { TicketdError } from "./errors.js";
import { nearest } from "./suggest.js";

/** The longest that Node's timers hold: nearly 25 days. */
const MAX_TIMER_MS = 2 ** 31 - 1;

export const numberFrom = (min: number, max = Infinity) =>
  v.message(
    v.pipe(v.number(), v.minValue(min), v.maxValue(max)),
    ({ received }) =>
      `must be ${max < Infinity ? `from ${min} to ${max}` : `${min} or more`}; got ${received}`,
  );

/** A longer one is cut to what a timer holds, which would otherwise fire at once. */
export const waitFrom = (minMs: number) => v.pipe(numberFrom(minMs), v.toMaxValue(MAX_TIMER_MS));

export const errorListener = v.custom<(error: TicketdError) => void>(
  (input) => typeof input === "function",
  "must be a function",
);

function notAnOption(name: string, names: readonly string[]): string {
  const meant = nearest(name, names);
  return `is not an option. ${meant ? `Did you mean ${meant}?` : `There are: ${names.join(", ")}`}`;
}

/** An unknown option is refused: a misspelt one would turn its guard off without a word. */
export const optionsOf = <Entries extends v.ObjectEntries>(entries: Entries) =>
  v.strictObject(entries, ({ path, expected, input }) => {
    if (expected === "never") return notAnOption(String(input), Object.keys(entries));
    return path ? "is required" : "must be an object";
  });

/** Each message goes on from its option's name. Valibot's own would quote a token or a key. */
export function checkOptions<Schema extends v.GenericSchema>(schema: Schema, input: unknown) {
  const { success, output, issues } = v.safeParse(schema, input);
  if (success) return output;
  // An option that is missing may be among the unknown ones, misspelt.
  const issue = issues.find(({ expected }) => expected === "never") ?? issues[0];
  const name = v.getDotPath(issue) ?? "the options";
  throw new TicketdError("INVALID_ARGUMENT", `${name} ${issue.message}`);
}

/** For arguments whose values are checked elsewhere, as by the server. */
export function checkKeys(given: object | undefined, names: readonly string[], path = ""): void {
  const unknown = Object.keys(given ?? {}).find((name) => !names.includes(name));
  if (unknown === undefined) return;
  throw new TicketdError("INVALID_ARGUMENT", `${path}${unknown} ${notAnOption(unknown, names)}`);
}
