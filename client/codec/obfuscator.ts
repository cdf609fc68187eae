import { FF1 } from "@noble/ciphers/ff1.js";
import { quote, TicketdError } from "../common/errors.js";
import { checkId, MAX_ID } from "../common/limits.js";
import { digitsOf, readDigits, valueOf, writeDigits } from "./base62.js";

/** FF1 needs two halves. Eleven characters hold every ID; more only pad. */
const MIN_LENGTH = 2;
const MAX_LENGTH = 32;

export interface Obfuscator {
  /** A code of exactly `length` characters, for an ID below 62^length. */
  encode(id: bigint): string;
  decode(code: string): bigint;
}

/**
 * Maps IDs one to one onto codes that show neither order nor volume: NIST FF1 in radix 62, most
 * significant digit first, with an empty tweak. The outputs live in users' URLs and never change.
 */
export function createObfuscator({ key, length }: { key: Uint8Array; length: number }): Obfuscator {
  if (!(key instanceof Uint8Array) || ![16, 24, 32].includes(key.length)) {
    throw new TicketdError(
      "INVALID_ARGUMENT",
      'key must be an AES key of 16, 24 or 32 bytes, such as Buffer.from(hex, "hex")',
    );
  }
  if (!Number.isInteger(length) || length < MIN_LENGTH || length > MAX_LENGTH) {
    throw new TicketdError(
      "INVALID_ARGUMENT",
      `length must be a whole number from ${MIN_LENGTH} to ${MAX_LENGTH}; got ${length}`,
    );
  }
  const cipher = FF1(62, Uint8Array.from(key));
  const codes = 62n ** BigInt(length);
  const max = codes > MAX_ID ? MAX_ID : codes - 1n;
  return {
    encode(id) {
      checkId(id, max);
      return writeDigits(cipher.encrypt(digitsOf(id, length)));
    },
    decode(code) {
      const digits = readDigits(code);
      if (digits.length !== length) {
        throw new TicketdError("INVALID_ID", `a code has ${length} characters; got ${quote(code)}`);
      }
      const id = valueOf(cipher.decrypt(digits));
      if (id <= max) return id;
      throw new TicketdError("INVALID_ID", `${quote(code)} is the code of no ID. Is it mistyped?`);
    },
  };
}
