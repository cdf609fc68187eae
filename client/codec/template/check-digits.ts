// The check digits that banks and scanners compute. Unlike {check}, they cover more than the number.
import { checkDigitOf } from "./alphabets.js";
import type { Token } from "./tokens.js";

/** How many letters and digits ISO 11649 allows after "RF" and its check digits. */
export const MAX_RF_LENGTH = 21;
/** They group a printed RF reference, and are no part of it. */
export const RF_SEPARATORS = /[ ./-]/g;

/** `parts` has a text for each token. Gives them with those of {luhn}, {gs1} and {rf} filled in. */
export function withCheckDigits(tokens: readonly Token[], parts: readonly string[]): string[] {
  const filled = [...parts];
  // {rf} wraps a whole reference, so that reference's own check digit leaves it out.
  const from = Number(tokens[0]?.kind === "rf");
  for (const [at, { kind }] of tokens.entries()) {
    if (kind !== "luhn" && kind !== "gs1") continue;
    const digits = Array.from(filled.slice(from, at).join("").replace(/\D/g, ""), Number);
    filled[at] = String(kind === "luhn" ? checkDigitOf(digits, 10) : gs1DigitOf(digits));
  }
  if (from) filled[0] = `RF${rfDigitsOf(filled.slice(1).join(""))}`;
  return filled;
}

function gs1DigitOf(digits: readonly number[]): number {
  const weightAt = (at: number) => ((digits.length - at) % 2 ? 3 : 1);
  return (10 - (digits.reduce((sum, digit, at) => sum + digit * weightAt(at), 0) % 10)) % 10;
}

/** ISO 7064's MOD 97-10, in which A to Z stand for 10 to 35. */
function rfDigitsOf(reference: string): string {
  const decimal = `${reference}RF00`
    .replace(/[^\da-z]/gi, "")
    .replace(/\D/g, (letter) => String(parseInt(letter, 36)));
  return String(98n - (BigInt(decimal) % 97n)).padStart(2, "0");
}
