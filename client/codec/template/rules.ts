// The rules by which every text of an accepted template can be read in one way only.
import { digitsOf } from "../base62.js";
import { digitClass } from "./alphabets.js";
import { type Shape, shapeOf, type TemplatedSequence } from "./spec.js";
import { type NumberToken, templateError, type Token, tokensOf } from "./tokens.js";

/** A template that keeps the rules, for a sequence of this shape. */
export interface Checked extends Shape {
  readonly tokens: readonly Token[];
  readonly number: NumberToken;
  /** How many digits the number can have. */
  readonly shortest: number;
  readonly longest: number;
}

export function checked(sequence: TemplatedSequence): Checked {
  const shape = shapeOf(sequence);
  const tokens = tokensOf(shape.template);
  const only = (kind: Token["kind"]) => {
    const [first, second] = tokens.filter((token) => token.kind === kind);
    if (!second) return first;
    throw templateError(shape.template, `${second.source} is a second ${kind}`, second.at);
  };
  const [number, scope] = [only("number"), only("scope"), only("check")];
  if (number?.kind !== "number") {
    throw templateError(shape.template, "it has no number. Add one, such as {n} or {n:6}");
  }
  const lengthOf = (value: bigint) =>
    digitsOf(value, number.width, number.alphabet.digits.length).length;
  const [shortest, longest] = [lengthOf(shape.min), lengthOf(shape.max)];
  if (number.secret && longest > number.width) {
    const limit = BigInt(number.alphabet.digits.length) ** BigInt(number.width) - 1n;
    throw templateError(
      shape.template,
      `${number.source} holds numbers up to ${limit}, too few for a maximum of ${shape.max}. ` +
        `That takes a width of ${longest}`,
      number.at,
    );
  }
  const result = { ...shape, tokens, number, shortest, longest };
  checkDates(result);
  if (scope) checkScope(result, scope, number);
  return result;
}

/** Numbers start again in each period, so a text must say which. */
function checkDates({ template, tokens, dated }: Checked): void {
  const dates = tokens.filter((token) => token.kind === "date");
  if (!dated) {
    if (!dates[0]) return;
    const why = `${dates[0].source} shows a period, and the sequence is not dated`;
    throw templateError(template, `${why}. Create it with --dated`, dates[0].at);
  }
  const needed = { year: ["yy"], month: ["yy", "mm"], day: ["yy", "mm", "dd"] }[dated.period];
  const missing = needed.filter((part) => !dates.some(({ name }) => name.startsWith(part)));
  if (missing.length === 0) return;
  throw templateError(
    template,
    `numbers start again each ${dated.period}, so two would have the same text. Add ` +
      missing.map((part) => (part === "yy" ? "{yyyy}" : `{${part}}`)).join(" and "),
  );
}

/**
 * A scope is any text of any length. All else has one width, but perhaps for the number. If so, its
 * end that faces the scope is found by the first character that cannot be a digit.
 */
function checkScope(result: Checked, scope: Token, number: Token & NumberToken): void {
  const { template, tokens, scoped, shortest, longest } = result;
  if (!scoped) {
    throw templateError(template, "only a gapless sequence has a {scope}", scope.at);
  }
  const [from, to] = [Math.min(scope.at, number.at), Math.max(scope.at, number.at)];
  const onlyDigits = new RegExp(`^${digitClass(number.alphabet)}*$`);
  const parts = ({ kind, source, at }: Token) =>
    kind === "literal" && at > from && at < to && !onlyDigits.test(source);
  if (shortest === longest || tokens.some(parts)) return;
  throw templateError(
    template,
    `{scope} and ${number.source} both vary in width, the number from ${shortest} to ${longest} ` +
      'digits, and nothing tells them apart. Put "-" or another sign between them',
    to,
  );
}
