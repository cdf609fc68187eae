import { quote, TicketdError } from "../common/errors.js";
import { checkId, MAX_ID } from "../common/limits.js";

/** Codes in these alphabets live in users' URLs: their order can never change. */
export const ALPHABETS = {
  default: "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ",
  sortable: "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz",
};
const MAX_TEXT_LENGTH = 64;

export interface Base62Options {
  /**
   * "default" is 0-9, a-z, A-Z. "sortable" is 0-9, A-Z, a-z: the order of ASCII, so codes of one
   * length sort as their IDs do.
   */
  readonly alphabet?: keyof typeof ALPHABETS;
}

function alphabetOf(options: Base62Options | undefined): string {
  const name = options?.alphabet ?? "default";
  if (Object.hasOwn(ALPHABETS, name)) return ALPHABETS[name];
  throw new TicketdError(
    "INVALID_ARGUMENT",
    `alphabet must be "default" or "sortable"; got ${quote(name)}`,
  );
}

/** The digits of a value, most significant first, padded with zeros to `length`. */
export function digitsOf(value: bigint, length = 1, radix = 62): number[] {
  const digits: number[] = [];
  const base = BigInt(radix);
  for (let rest = value; rest > 0n || digits.length < length; rest /= base) {
    digits.unshift(Number(rest % base));
  }
  return digits;
}

export function valueOf(digits: readonly number[], radix = 62): bigint {
  return digits.reduce((value, digit) => value * BigInt(radix) + BigInt(digit), 0n);
}

export function writeDigits(digits: readonly number[], alphabet = ALPHABETS.default): string {
  return digits.map((digit) => alphabet.charAt(digit)).join("");
}

export function readDigits(text: string, alphabet = ALPHABETS.default): number[] {
  const refuse = (why: string) => new TicketdError("INVALID_ID", why);
  if (typeof text !== "string") throw refuse(`a base62 code is a string; got a ${typeof text}`);
  const code = text.trim();
  if (code === "" || code.length > MAX_TEXT_LENGTH) {
    throw refuse(`a base62 code has 1 to ${MAX_TEXT_LENGTH} characters; got ${code.length}`);
  }
  const foreign = /[^0-9a-zA-Z]/u.exec(code)?.[0];
  if (foreign) {
    throw refuse(`${quote(code)} has the character ${quote(foreign)}; base62 is 0-9, a-z and A-Z`);
  }
  return Array.from(code, (character) => alphabet.indexOf(character));
}

/* eslint-disable @typescript-eslint/unified-signatures --
   The signatures with one parameter keep `ids.map(toBase62)` compiling, which passes an index second. */

/** Writes a value from 0 to 2^63-1, with no padding. */
export function toBase62(id: bigint, options: Base62Options | undefined): string;
export function toBase62(id: bigint): string;
export function toBase62(id: bigint, options?: Base62Options): string {
  checkId(id, MAX_ID);
  return writeDigits(digitsOf(id), alphabetOf(options));
}

/** The reverse of `toBase62`. Letter case matters. */
export function fromBase62(text: string, options: Base62Options | undefined): bigint;
export function fromBase62(text: string): bigint;
export function fromBase62(text: string, options?: Base62Options): bigint {
  const id = valueOf(readDigits(text, alphabetOf(options)));
  if (id <= MAX_ID) return id;
  throw new TicketdError("INVALID_ID", `${quote(text)} overflows: the largest ID is ${MAX_ID}`);
}
