// Finds a template's tokens in a text.
import { MAX_SCOPE_BYTES } from "../../common/limits.js";
import { type Alphabet, DECIMAL, digitClass, LOOK_ALIKES } from "./alphabets.js";
import { RF_SEPARATORS } from "./check-digits.js";
import type { Checked } from "./rules.js";
import type { Token } from "./tokens.js";

/** Bounds the time of a match. No template gives half as many characters. */
const MAX_TEXT_LENGTH = 1024;

/** Gives what a text has for each token, in their order, or nothing if it has another form. */
export function createReader(template: Checked): (text: string) => string[] | undefined {
  // Banks drop the separators of an RF reference, and print it in groups of four.
  const isRf = template.tokens[0]?.kind === "rf";
  const compact = (text: string) => (isRf ? text.replace(RF_SEPARATORS, "") : text);
  const groups = template.tokens.map(
    (token) => `(${patternOf({ ...token, source: compact(token.source) }, template)})`,
  );
  // Spaces around a text are dropped, unless they can be part of its scope.
  const pattern = new RegExp(
    `^\\s*?${groups.join("")}\\s*$`,
    // Where case has a value, "CUS_" shows that the number's case is lost too.
    template.number.alphabet.forgiving ? "i" : "",
  );
  return (text) =>
    text.length > MAX_TEXT_LENGTH ? undefined : pattern.exec(compact(text))?.slice(1);
}

function patternOf(token: Token, { number, shortest, longest }: Checked): string {
  const { alphabet } = number;
  switch (token.kind) {
    case "literal":
      return literalPattern(token.source, alphabet);
    case "number":
      return `${digitClass(alphabet)}{${shortest},${longest}}`;
    case "check":
      return digitClass(alphabet);
    case "date":
    case "doc":
    case "luhn":
    case "gs1":
      return `${digitClass(DECIMAL)}{${token.width}}`;
    case "rf":
      return `RF${digitClass(DECIMAL)}{${token.width}}`;
    case "scope":
      return `[^\\0-\\x1f\\x7f-\\x9f]{0,${MAX_SCOPE_BYTES}}`;
  }
}

function literalPattern(literal: string, { forgiving }: Alphabet): string {
  const escaped = literal.replace(/[\\^$.*+?()[\]|]/g, "\\$&");
  if (!forgiving) return escaped;
  return escaped.replace(/[01]/g, (digit) => `[${digit}${LOOK_ALIKES[digit] ?? ""}]`);
}
