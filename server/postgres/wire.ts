// The JSON that the SQL functions take and give. A 64-bit value travels as a string in both
// directions, since a JSON number would lose digits.

/** A type as it arrives, with a string wherever it has a bigint. */
export type Wire<T> = T extends bigint
  ? string
  : T extends object
    ? { [K in keyof T]: Wire<T[K]> }
    : T;

export function toWire(request: object): string {
  return JSON.stringify(request, (_, value: unknown) =>
    typeof value === "bigint" ? value.toString() : value,
  );
}

/** The fields that hold one, in records, grants and receipts. */
const BIGINTS = new Set([
  ...["start", "max", "headroom", "proposed", "granted", "floor", "mark"],
  ...["first", "ceiling", "highest", "previous"],
]);

/** Turns those fields of an answer into bigints, in place and at any depth. */
export function withBigints(answer: unknown): unknown {
  if (typeof answer !== "object" || answer === null) return answer;
  const fields = answer as Record<string, unknown>;
  for (const [key, value] of Object.entries(fields)) {
    fields[key] =
      BIGINTS.has(key) && typeof value === "string" ? BigInt(value) : withBigints(value);
  }
  return fields;
}
