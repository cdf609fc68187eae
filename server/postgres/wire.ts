// The JSON that the SQL functions take and give. A 64-bit value travels as a string in both
// directions, since a JSON number would lose digits.
import type { Definition, Revised } from "../core/protocol/definition.js";
import type {
  BlockGrant,
  Exhausted,
  Refusal,
  RoundGrant,
  WindowGrant,
  Witnessed,
} from "../core/protocol/node.js";
import type { Mark, SequenceRecord } from "../core/protocol/records.js";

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
function withBigints<T extends Partial<Definition>>(wire: Wire<T>): T {
  const { start, max, headroom } = wire as Wire<Definition>;
  return {
    ...(wire as T),
    ...(start !== undefined && { start: BigInt(start) }),
    ...(max !== undefined && { max: BigInt(max) }),
    ...(headroom !== undefined && { headroom: BigInt(headroom) }),
  };
}

function withMark<T extends Wire<Mark>>(wire: T): Omit<T, "mark"> & Mark {
  return { ...wire, mark: BigInt(wire.mark) };
}

export function recordFromWire({ settings, ...record }: Wire<SequenceRecord>): SequenceRecord {
  return {
    ...record,
    definition: withBigints<Definition>(record.definition),
    proposed: BigInt(record.proposed),
    granted: BigInt(record.granted),
    floor: BigInt(record.floor),
    marks: record.marks.map(withMark),
    ...(settings && { settings: withBigints<Revised>(settings) }),
  };
}

export function refusalFromWire(wire: Wire<Refusal | Exhausted>): Refusal | Exhausted {
  return "highest" in wire ? { ...wire, highest: BigInt(wire.highest) } : wire;
}

export function blockFromWire(wire: Wire<BlockGrant>): BlockGrant {
  return { ...roundFromWire(wire), count: wire.count, ceiling: BigInt(wire.ceiling) };
}

export function roundFromWire({ first, receipt }: Wire<RoundGrant>): RoundGrant {
  return { first: BigInt(first), receipt: withMark(receipt) };
}

export function windowFromWire(wire: Wire<WindowGrant>): WindowGrant {
  return { ...wire, receipt: withMark(wire.receipt) };
}

export function witnessedFromWire({ previous, floor, receipt }: Wire<Witnessed>): Witnessed {
  return {
    previous: BigInt(previous),
    floor: BigInt(floor),
    ...(receipt && { receipt: withMark(receipt) }),
  };
}
