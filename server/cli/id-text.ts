import { Option } from "commander";
import { readDigits, toBase62, valueOf } from "../../client/codec/base62.js";
import { quote, TicketdError } from "../../client/common/errors.js";
import { oneOf } from "./values.js";

export type IdFormat = "decimal" | "base62" | "hex";

export function formatOption(description: string): Option {
  return new Option("--format <format>", `${description}: decimal, base62 or hex`)
    .argParser(oneOf("decimal", "base62", "hex"))
    .default("decimal");
}

export function formatId(id: bigint, format: IdFormat): string {
  return format === "base62" ? toBase62(id) : id.toString(format === "hex" ? 16 : 10);
}

/** Reads up to 64 bits. A leading 0x means hex, except in base62, where it is two digits. */
export function parseId(text: string, format: IdFormat): bigint {
  const id = format === "base62" ? valueOf(readDigits(text)) : parseDigits(text, format);
  if (id < 2n ** 64n) return id;
  throw new TicketdError("INVALID_ID", `${quote(text)} overflows: an ID has at most 64 bits`);
}

function parseDigits(text: string, format: IdFormat): bigint {
  const hex = format === "hex" || /^0x/i.test(text);
  const digits = text.replace(/^0x/i, "");
  const foreign = (hex ? /[^\da-f]/iu : /\D/u).exec(digits)?.[0];
  if (digits && !foreign) return BigInt(hex ? `0x${digits}` : digits);
  throw new TicketdError(
    "INVALID_ID",
    `${quote(text)} has ${foreign ? `the character ${quote(foreign)}` : "no digits"}, so it is ` +
      `neither a ${hex ? "hex" : "decimal"} ID nor a UUID. For another form, give --format`,
  );
}
