// The rules by which every text of an accepted template can be read in one way only.
import { digitsOf } from "../base62.js";
import { BASE62, DECIMAL, digitClass } from "./alphabets.js";
import { MAX_RF_LENGTH, RF_SEPARATORS } from "./check-digits.js";
import { type Shape, shapeOf, type TemplatedSequence } from "./spec.js";
import { type NumberToken, templateError, type Token, tokensOf } from "./tokens.js";

/** A template that keeps the rules, for a sequence of this shape. */
export interface Checked extends Shape {
  readonly tokens: readonly Token[];
  readonly number: Token & NumberToken;
  readonly radix: number;
  readonly hasScope: boolean;
  /** How many digits the number can have. */
  readonly shortest: number;
  readonly longest: number;
  /** With {rf}: how many letters and digits are left for a scope. */
  readonly rfRoom?: number;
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
  const radix = number.alphabet.digits.length;
  const lengthOf = (value: bigint) => digitsOf(value, number.width, radix).length;
  const [shortest, longest] = [lengthOf(shape.min), lengthOf(shape.max)];
  if (number.secret && longest > number.width) {
    const limit = BigInt(radix) ** BigInt(number.width) - 1n;
    throw templateError(
      shape.template,
      `${number.source} holds numbers up to ${limit}, too few for a maximum of ${shape.max}. ` +
        `That takes a width of ${longest}`,
      number.at,
    );
  }
  const result = { ...shape, tokens, number, radix, hasScope: !!scope, shortest, longest };
  checkDates(result);
  for (const digit of [only("luhn"), only("gs1")]) if (digit) checkCovers(result, digit);
  const rf = only("rf");
  const rfRoom = rf && rfRoomOf(result, rf);
  if (scope) checkScope(result, scope);
  return { ...result, rfRoom };
}

/** Numbers start again in each period, so a text must say which. */
function checkDates({ template, tokens, dated, scoped }: Checked): void {
  const dates = tokens.filter((token) => token.kind === "date");
  const docs = tokens.filter((token) => token.kind === "doc");
  if (docs[0] && !scoped) {
    const why = `${docs[0].source} shows a document's date, which only a gapless sequence stores`;
    const cure = `Use --strategy gapless, or ${docs[0].source.replace("doc_", "")} in a dated ordered one`;
    throw templateError(template, `${why}. ${cure}`, docs[0].at);
  }
  if (!dated) {
    if (!dates[0]) return;
    const why = `${dates[0].source} shows a period, and the sequence is not dated`;
    const instead = `{doc_${dates[0].name.replace("_end", "")}} for the document's own date`;
    const cure = `Create it with --dated${scoped ? `, or write ${instead}` : ""}`;
    throw templateError(template, `${why}. ${cure}`, dates[0].at);
  }
  const hasDoc = (part: string) => docs.some(({ name }) => name.startsWith(`doc_${part}`));
  const has = (part: string) => hasDoc(part) || dates.some(({ name }) => name.startsWith(part));
  const needed = { year: ["yy"], month: ["yy", "mm"], day: ["yy", "mm", "dd"] }[dated.period];
  const missing = needed.filter((part) => !has(part)).map((part) => part.replace("yy", "yyyy"));
  const again = `numbers start again each ${dated.period}`;
  if (missing.length > 0) {
    const cure = missing.map((part) => `{${part}}`).join(" and ");
    throw templateError(template, `${again}, so two would have the same text. Add ${cure}`);
  }
  const { yearStarts = "01-01" } = dated;
  if (yearStarts === "01-01" || dates.some(({ name }) => name.startsWith("yy"))) return;
  // One calendar year holds days of two periods.
  const lacking = (yearStarts.endsWith("-01") ? ["mm"] : ["mm", "dd"]).filter(
    (part) => !hasDoc(part),
  );
  if (lacking.length === 0) return;
  throw templateError(
    template,
    `${again} on ${yearStarts}, so two of one calendar year would have the same text. Add ` +
      `${lacking.map((part) => `{doc_${part}}`).join(" and ")}, or {yyyy} for the year in which the period starts`,
  );
}

/** A check digit that missed the number would notice no typo in it. */
function checkCovers({ template, number }: Checked, digit: Token): void {
  const refuse = (why: string) => templateError(template, `${digit.source} ${why}`, digit.at);
  if (number.alphabet !== DECIMAL) {
    throw refuse(
      `would skip the letters of ${number.source}. Write {check}, or {n} for the number`,
    );
  }
  if (digit.at < number.at)
    throw refuse(`covers the digits before it. Put it after ${number.source}`);
}

/** Only a scope can then make a text no RF reference, so a call is judged before it has a number. */
function rfRoomOf(result: Checked, rf: Token): number {
  const { template, tokens, number, radix, hasScope, shortest, longest } = result;
  const refuse = (why: string, { at }: Token) => templateError(template, why, at);
  if (rf.at > 0) throw refuse("a reference starts with {rf}. Put it first", rf);
  if (number.alphabet === BASE62) {
    throw refuse(
      `banks ignore letter case, which ${number.source} needs. Write {n} or {base32}`,
      number,
    );
  }
  const odd = tokens.find(
    ({ kind, source }) => kind === "literal" && /[^\da-z]/i.test(source.replace(RF_SEPARATORS, "")),
  );
  if (odd) {
    const why = 'an RF reference has only A to Z and digits, grouped by " ", "-", "." or "/"';
    throw refuse(`${why}. Take the rest out of "${odd.source}"`, odd);
  }
  const others = tokens.reduce((sum, token) => sum + rfWidthOf(token), 0);
  const maxOf = (width: number) => BigInt(radix) ** BigInt(width) - 1n;
  if (hasScope && shortest < longest) {
    const cure = "Give it one width, such as {n:6} with --max 999999";
    throw refuse(
      `banks drop separators, so ${number.source} would run into {scope}. ${cure}`,
      number,
    );
  }
  const most = MAX_RF_LENGTH - others;
  if (longest <= most) return most - longest;
  throw refuse(
    `an RF reference has at most ${MAX_RF_LENGTH} letters and digits after {rf}, and this could have ` +
      `${others + longest}. Shorten it${shortest <= most ? `, or give a --max of at most ${maxOf(most)}` : ""}`,
    number,
  );
}

/** What a token adds to an RF reference, but for the number and the scope, which vary. */
function rfWidthOf(token: Token): number {
  if (token.kind === "literal") return token.source.replace(RF_SEPARATORS, "").length;
  return "width" in token && token.kind !== "number" && token.kind !== "rf" ? token.width : 0;
}

/**
 * A scope is any text of any length. All else has one width, but perhaps for the number. If so, its
 * end that faces the scope is found by the first character that cannot be a digit.
 */
function checkScope(result: Checked, scope: Token): void {
  const { template, tokens, number, scoped, shortest, longest } = result;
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
