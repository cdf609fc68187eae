import { quote, TicketdError } from "../common/errors.js";
import { checkId, MAX_ID } from "../common/limits.js";

/** Codes in this alphabet live in users' URLs: its order can never change. */
const ALPHABET = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
const MAX_TEXT_LENGTH = 64;

/** The digits of a value, most significant first, padded with zeros to `length`. */
export function digitsOf(value: bigint, length = 1): number[] {
  const digits: number[] = [];
  for (let rest = value; rest > 0n || digits.length < length; rest /= 62n) {
    digits.unshift(Number(rest % 62n));
  }
  return digits;
}

export function valueOf(digits: readonly number[]): bigint {
  return digits.reduce((value, digit) => value * 62n + BigInt(digit), 0n);
}

export function writeDigits(digits: readonly number[]): string {
  return digits.map((digit) => ALPHABET.charAt(digit)).join("");
}

export function readDigits(text: string): number[] {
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
  return Array.from(code, (character) => ALPHABET.indexOf(character));
}

/** Writes a value from 0 to 2^63-1 in digits, then a-z, then A-Z. */
export function toBase62(id: bigint): string {
  checkId(id, MAX_ID);
  return writeDigits(digitsOf(id));
}

/** The reverse of `toBase62`. Letter case matters. */
export function fromBase62(text: string): bigint {
  const id = valueOf(readDigits(text));
  if (id <= MAX_ID) return id;
  throw new TicketdError("INVALID_ID", `${quote(text)} overflows: the largest ID is ${MAX_ID}`);
}
