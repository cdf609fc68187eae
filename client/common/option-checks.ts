import * as v from "valibot";
import { TicketdError } from "./errors.js";

/** The longest that Node's timers hold. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

export const numberFrom = (min: number, max = MAX_TIMER_MS) =>
  v.message(
    v.pipe(v.number(), v.minValue(min), v.maxValue(max)),
    ({ received }) => `must be from ${min} to ${max}; got ${received}`,
  );

export const listener = <Value>() =>
  v.custom<(value: Value) => void>((input) => typeof input === "function", "must be a function");

export const optionsOf = <Entries extends v.ObjectEntries>(entries: Entries) =>
  v.object(entries, ({ path }) => (path ? "is required" : "must be an object"));

/** Each message goes on from its option's name. Valibot's own would quote a token or a key. */
export function checkOptions<Schema extends v.GenericSchema>(schema: Schema, input: unknown) {
  const { success, output, issues } = v.safeParse(schema, input, { abortEarly: true });
  if (success) return output;
  const [issue] = issues;
  const name = v.getDotPath(issue) ?? "the options";
  throw new TicketdError("INVALID_ARGUMENT", `${name} ${issue.message}`);
}
