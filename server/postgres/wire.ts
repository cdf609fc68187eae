// The JSON that the SQL functions take and give. A field's name tells its shape, in every statement.
import { LEDGER_FROM_WIRE, LEDGER_TO_WIRE } from "./ledger-wire.js";

type Converter = (value: never) => unknown;

const asBigint = (value: unknown) => (typeof value === "string" ? BigInt(value) : value);
const BIGINTS = [
  ...["start", "max", "headroom", "proposed", "granted", "floor", "mark"],
  ...["first", "ceiling", "highest", "previous"],
];

const TO_WIRE = new Map<string, Converter>(Object.entries(LEDGER_TO_WIRE));
const FROM_WIRE = new Map<string, Converter>([
  ...BIGINTS.map((field) => [field, asBigint] as const),
  ...Object.entries(LEDGER_FROM_WIRE),
]);

export function toWire(request: object): string {
  return JSON.stringify(convert(request, TO_WIRE));
}

export function fromWire(answer: unknown): unknown {
  return convert(answer, FROM_WIRE);
}

/** Converts those fields at any depth. A 64-bit value travels as a string, since a number would lose digits. */
function convert(value: unknown, converters: ReadonlyMap<string, Converter>): unknown {
  if (typeof value === "bigint") return String(value);
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => convert(item, converters));
  const converted: Record<string, unknown> = {};
  for (const [name, field] of Object.entries(value)) {
    const converter = field === undefined ? undefined : converters.get(name);
    converted[name] = converter ? converter(field as never) : convert(field, converters);
  }
  return converted;
}
