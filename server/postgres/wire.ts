// The JSON that the SQL functions take and give. A 64-bit value travels as a string in both
// directions, since a JSON number would lose digits.
import type { Definition } from "../core/protocol/definition.js";
import type { SequenceRecord } from "../core/protocol/records.js";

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

/** The fields that a strategy adds pass through as they are. */
function definitionFromWire({ start, max, ...rest }: Wire<Definition>): Definition {
  return {
    ...rest,
    ...(start !== undefined && { start: BigInt(start) }),
    ...(max !== undefined && { max: BigInt(max) }),
  };
}

export function recordFromWire(record: Wire<SequenceRecord>): SequenceRecord {
  return {
    definition: definitionFromWire(record.definition),
    serving: record.serving,
    proposed: BigInt(record.proposed),
    granted: BigInt(record.granted),
    floor: BigInt(record.floor),
    marks: record.marks.map(({ slot, mark }) => ({ slot, mark: BigInt(mark) })),
  };
}
