import { ALPHABETS } from "../base62.js";

/** The digits of a template's number. Texts are printed and stored, so none can ever change. */
export interface Alphabet {
  readonly digits: string;
  /** Whether letter case carries no value, and O, I and L are free to stand for 0 and 1. */
  readonly forgiving: boolean;
}

export const DECIMAL: Alphabet = { digits: "0123456789", forgiving: true };
/** Douglas Crockford's. */
export const BASE32: Alphabet = { digits: "0123456789ABCDEFGHJKMNPQRSTVWXYZ", forgiving: true };
export const BASE62: Alphabet = { digits: ALPHABETS.default, forgiving: false };

/** What people type for a digit. */
export const LOOK_ALIKES: Partial<Record<string, string>> = { 0: "O", 1: "IL" };

/** A regular expression's class of all that is read as a digit. */
export function digitClass({ digits, forgiving }: Alphabet): string {
  return `[${digits}${forgiving ? `OIL${digits.toLowerCase()}oil` : ""}]`;
}

/** Digits as they would have been written. */
export function tidy(typed: string, { forgiving }: Alphabet): string {
  return forgiving ? typed.toUpperCase().replaceAll("O", "0").replace(/[IL]/g, "1") : typed;
}

/** Luhn's check digit, which is "Luhn mod N" outside decimal. Leading zeros do not change it. */
export function checkDigitOf(digits: readonly number[], radix: number): number {
  const sum = digits.reduce((total, digit, at) => {
    const weighted = (digits.length - at) % 2 ? 2 * digit : digit;
    return total + Math.floor(weighted / radix) + (weighted % radix);
  }, 0);
  return (radix - (sum % radix)) % radix;
}
