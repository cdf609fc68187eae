// One ID as text.
import { ALPHABETS, readDigits, valueOf } from "../../../client/codec/base62.js";
import { ID_FORMATS, type IdFormat } from "../../../client/codec/formats.js";
import { quote, TicketdError } from "../../../client/common/errors.js";
import { type Flag, flag } from "./usage.js";
import { oneOf } from "./values.js";

const FORMATS = Object.keys(ID_FORMATS) as IdFormat[];

/** No ID is this long, so what is, or has four hyphens, was meant as a UUID. */
export const UUID_LIKE = /^\{?[\da-f]{32}\}?$|^[^-]*(-[^-]+){4}$/i;
/** Thousands, as some locale groups them. With one separator it could be a fraction. */
const GROUPED = /^\d{1,3}([,._'’\s])\d{3}(\1\d{3})+$/;
/** What a spreadsheet or a data frame makes of an ID. */
const FLOAT = /^\d([.,]\d+)?e\+?\d\d$|^\d{15,}\.0+$/i;

export function formatFlag<const More extends string = never>(
  help: string,
  ...more: More[]
): Flag<IdFormat | More> {
  const formats = [...FORMATS, ...more];
  return flag("<format>", `${help}: ${formats.join(", ")}`, oneOf(...formats)).default("decimal");
}

/** Whether the separators in this text belong to one number, and do not part columns. */
export function isOneNumber(text: string): boolean {
  return GROUPED.test(text) || FLOAT.test(text);
}

/** Whether the text was meant as an ID or a UUID. It may still be refused. */
export function looksLikeId(text: string, format: IdFormat): boolean {
  const digits = { decimal: /^(\d+n?|0x[\da-f]+)$/i, hex: /^(0x)?[\da-f]+$/i };
  const pattern = format === "decimal" || format === "hex" ? digits[format] : /^[\da-z]+$/i;
  return pattern.test(text) || isOneNumber(text) || UUID_LIKE.test(text);
}

/** Reads up to 64 bits. A leading 0x means hex, except in base62, where it is two digits. */
export function parseId(text: string, format: IdFormat): bigint {
  const id = PARSERS[format](text);
  if (id < 2n ** 64n) return id;
  throw new TicketdError("INVALID_ID", `${quote(text)} overflows: an ID has at most 64 bits`);
}

const PARSERS: Record<IdFormat, (text: string) => bigint> = {
  decimal: (text) => (/^0x/i.test(text) ? parseHex(text) : parseDecimal(text)),
  hex: parseHex,
  base62: (text) => valueOf(readDigits(text)),
  "base62-sortable": (text) => valueOf(readDigits(text, ALPHABETS.sortable)),
};

function parseDecimal(text: string): bigint {
  // Node prints a bigint with an "n".
  if (/^\d+n?$/.test(text) || GROUPED.test(text)) return BigInt(text.replace(/\D/g, ""));
  if (FLOAT.test(text)) {
    throw new TicketdError(
      "INVALID_ID",
      `${quote(text)} is a floating-point number: a spreadsheet or a program has dropped the ID's ` +
        "last digits. Export the IDs again, with their column as text",
    );
  }
  throw notDigits(text, "decimal", /\D/u.exec(text)?.[0]);
}

function parseHex(text: string): bigint {
  const digits = text.replace(/^0x/i, "");
  if (/^[\da-f]+$/i.test(digits)) return BigInt(`0x${digits}`);
  throw notDigits(text, "hex", /[^\da-f]/iu.exec(digits)?.[0]);
}

function notDigits(text: string, format: IdFormat, foreign: string | undefined): TicketdError {
  const cure = /^[\da-z]{1,16}$/i.test(text) ? ". For another form, give --format" : "";
  return new TicketdError(
    "INVALID_ID",
    `${quote(text)} has ${foreign ? `the character ${quote(foreign)}` : "no digits"}, so it is ` +
      `neither a ${format} ID nor a UUID${cure}`,
  );
}
