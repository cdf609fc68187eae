import { FF1 } from "@noble/ciphers/ff1.js";
import { messageOf, quote, TicketdError } from "../../common/errors.js";
import { checkId, checkScope, MAX_ID } from "../../common/limits.js";
import { digitsOf, valueOf, writeDigits } from "../base62.js";
import { readSecret } from "../secret.js";
import { checkDigitOf, DECIMAL, tidy } from "./alphabets.js";
import { withCheckDigits } from "./check-digits.js";
import { datesGiven, datesShown, type DocToken, type Fields } from "./document-dates.js";
import { fieldsOf, periodFrom, periodOf, periodWithPrefix, prefixOf } from "./periods.js";
import { createReader } from "./reader.js";
import { type Checked, checked } from "./rules.js";
import type { TemplatedSequence } from "./spec.js";

/** All that a text stands for. */
export interface ParsedText {
  /** An ID, or a gapless sequence's number. */
  id: bigint;
  /** Empty unless the sequence is gapless. */
  scope: string;
  /** Of a dated sequence: the period's first day, such as "2026-04-01". */
  period: string | undefined;
  /**
   * If the template shows the document's date, as much of it as the text tells: "2026-03-09",
   * "2026-03", "2026", or "XXXX-03-09" where what it lacks comes first.
   */
  date?: string;
}

/** Whose number it is. An entry of a ledger will do, and so will a `ParsedText`. */
export interface TextContext {
  scope?: string;
  /** Any day of it. */
  period?: string;
  /** The document's. */
  date?: string;
}

export interface Template {
  /**
   * A dated gapless number needs its `period` or its `date`, and a template that shows the document's
   * date needs `date`. An ordered ID holds its own period.
   */
  format(id: bigint, of?: TextContext): string;
  /**
   * The inverse of `format`; any other text fails with INVALID_ID. `scope` says whose the text is:
   * it is needed where the template has no `{scope}`, and must match where it has one.
   */
  parse(text: string, of?: { scope?: string }): ParsedText;
}

/** Throws INVALID_DEFINITION, with the place and the cause, unless the template suits the sequence. */
export function checkTemplate(sequence: TemplatedSequence): { hasSecret: boolean } {
  return { hasSecret: checked(sequence).number.secret };
}

/** Writes and reads a sequence's texts, as its servers do. `secret` is the key, as bytes or hex. */
export function createTemplate(
  sequence: TemplatedSequence,
  { secret }: { secret?: Uint8Array | string } = {},
): Template {
  const template = checked(sequence);
  if (template.number.secret && secret === undefined) {
    throw new TicketdError(
      "INVALID_ARGUMENT",
      `template ${quote(template.template)} needs its secret. An admin reads that with ` +
        "`ticketd sequence show NAME --secret`",
    );
  }
  const key = template.number.secret ? readSecret(secret ?? "") : undefined;
  const docTokens = template.tokens.flatMap((token) => (token.kind === "doc" ? token.name : []));
  const codec = { ...template, key, docTokens, read: createReader(template) };
  return {
    format: (id, of) => format(codec, id, of ?? {}),
    parse: (text, of) => parse(codec, text, of?.scope),
  };
}

/**
 * An entry's text. It is empty for a run of numbers that the template cannot write: a run has no
 * date, and its scope was never held to an RF reference.
 */
export function entryText(
  template: Template | undefined,
  entry: TextContext & { number: bigint },
): string {
  try {
    return template?.format(entry.number, entry) ?? String(entry.number);
  } catch (error) {
    if (error instanceof TicketdError && error.reason === "INVALID_ARGUMENT") return "";
    throw error;
  }
}

interface Codec extends Checked {
  readonly key: Uint8Array | undefined;
  readonly docTokens: DocToken[];
  readonly read: (text: string) => string[] | undefined;
}

function format(codec: Codec, id: bigint, { scope = "", period: day, date }: TextContext): string {
  const { tokens, number, radix, dated, docTokens, min, max, periodSize } = codec;
  checkId(id, MAX_ID);
  checkScopeFits(codec, scope);
  const { period, fields: ofDocument } =
    docTokens.length > 0
      ? datesGiven({ period: day && periodOfId(codec, id, day), date }, docTokens, dated)
      : { period: periodOfId(codec, id, day || (dated && date)), fields: undefined };
  const value = periodSize ? id % periodSize : id;
  if (value < min || value > max) {
    const why = `the sequence's numbers are from ${min} to ${max}; got ${value}`;
    throw new TicketdError("INVALID_ID", why);
  }
  const plain = digitsOf(value, number.width, radix);
  const digits = cipherOf(codec, scope, period)?.encrypt(plain) ?? plain;
  const fields = dated && period ? fieldsOf(period, dated) : undefined;
  const parts = tokens.map((token) => {
    if (token.kind === "literal") return token.source;
    if (token.kind === "scope") return scope;
    if (token.kind === "date") return fields?.[token.name] ?? "";
    if (token.kind === "doc") return ofDocument?.[token.name] ?? "";
    if (token.kind === "number") return writeDigits(digits, number.alphabet.digits);
    if (token.kind !== "check") return "";
    return writeDigits([checkDigitOf(digits, radix)], number.alphabet.digits);
  });
  return withCheckDigits(tokens, parts).join("");
}

function parse(codec: Codec, text: string, givenScope: string | undefined): ParsedText {
  const { template, tokens, number, radix, dated, docTokens, min, max, periodSize } = codec;
  if (typeof text !== "string") {
    throw new TicketdError("INVALID_ID", `a text is a string; got a ${typeof text}`);
  }
  checkScopeFits(codec, givenScope ?? "");
  const refuse = (why: string) => new TicketdError("INVALID_ID", `${quote(text)} ${why}`);
  const indexOf = (kind: string) => tokens.findIndex((token) => token.kind === kind);
  // Spaces beside a scope at the text's edge are part of it, unless the caller knows better.
  const trimmed = givenScope === undefined ? undefined : codec.read(text.trim());
  const parts = trimmed && trimmed[indexOf("scope")] === givenScope ? trimmed : codec.read(text);
  if (!parts) throw refuse(`does not have the form ${template}`);
  const written = tokens.map(({ kind, source }, at) => {
    if (kind === "literal") return source;
    if (kind === "scope") return parts[at] ?? "";
    return tidy(parts[at] ?? "", kind === "number" || kind === "check" ? number.alphabet : DECIMAL);
  });
  const partOf = (kind: string) => written[indexOf(kind)];
  const digitsIn = (part = "") =>
    Array.from(part, (digit) => number.alphabet.digits.indexOf(digit));

  const digits = digitsIn(partOf("number"));
  const [check] = digitsIn(partOf("check"));
  if (check !== undefined && check !== checkDigitOf(digits, radix)) {
    throw refuse("has a typo: its check character does not match its number");
  }
  if (withCheckDigits(tokens, written).some((part, at) => part !== written[at])) {
    throw refuse("has a typo: its check digit does not match the rest");
  }
  if (digits.length > number.width && digits[0] === 0) throw refuse("has too many zeros");

  const scope = partOf("scope") ?? givenScope ?? "";
  if (scope !== (givenScope ?? scope)) throw refuse(`is of another scope, ${quote(scope)}`);
  try {
    checkScopeFits(codec, scope);
  } catch (error) {
    throw refuse(`is of no scope: a ${messageOf(error)}`);
  }

  const dates = datesIn(codec, written);
  if (!dates) throw refuse(`names no ${docTokens[0] ? "day" : "period"} of the sequence`);
  const { period } = dates;

  const value = valueOf(cipherOf(codec, scope, period)?.decrypt(digits) ?? digits, radix);
  // The value of a mistyped secret is not shown: it would be a pair of plain text and cipher text.
  if (value < min || value > max) throw refuse("is outside the sequence's range. Is it mistyped?");
  const id = dated && period && periodSize ? prefixOf(period, dated) * periodSize + value : value;
  return { id, scope, ...dates };
}

/** The tweak keeps one scope's or period's texts from saying anything of another's. */
function cipherOf({ key, radix }: Codec, scope: string, period = "") {
  return key && FF1(radix, key, new TextEncoder().encode(period + scope));
}

function checkScopeFits({ scoped, hasScope, rfRoom }: Codec, scope: string): void {
  if (scope === "") return;
  if (!scoped) throw new TicketdError("INVALID_ARGUMENT", "only a gapless sequence has scopes");
  checkScope(scope);
  if (rfRoom === undefined || !hasScope) return;
  if (scope.length <= rfRoom && /^[\da-z]*$/i.test(scope)) return;
  throw new TicketdError(
    "INVALID_ARGUMENT",
    `scope must be at most ${rfRoom} letters from A to Z and digits, to fit in an RF reference; ` +
      `got ${quote(scope)}`,
  );
}

function periodOfId(
  { dated, periodSize }: Codec,
  id: bigint,
  day: string | undefined,
): string | undefined {
  const refuse = (why: string) => new TicketdError("INVALID_ARGUMENT", why);
  if (!dated) {
    if (day) throw refuse("the sequence is not dated, so its numbers have no period");
    return undefined;
  }
  const given = day ? periodOf(day, dated) : undefined;
  if (!given && (day || !periodSize)) {
    throw refuse(
      "period must be a date, such as 2026-04-01, in a period that starts from 2000 to 2099; " +
        `got ${day ? quote(day) : "none"}`,
    );
  }
  if (!periodSize) return given;
  const own = periodWithPrefix(id / periodSize, dated);
  if (!own)
    throw new TicketdError("INVALID_ID", `${id} does not start with a date of 2000 to 2099`);
  if (given && given !== own) throw refuse(`${id} is not of the period of ${given}`);
  return own;
}

/** What every date token of the text agrees on. */
function datesIn(
  { tokens, dated, docTokens }: Codec,
  parts: string[],
): Pick<ParsedText, "period" | "date"> | undefined {
  const pairs = tokens.flatMap((token, at) =>
    token.kind === "date" || token.kind === "doc" ? [[token.name, parts[at]] as const] : [],
  );
  const shown: Fields = Object.fromEntries(pairs);
  if (pairs.some(([name, value]) => shown[name] !== value)) return undefined;
  if (docTokens.length > 0) return datesShown(shown, dated);
  if (!dated) return { period: undefined };
  const period = periodFrom(shown, dated);
  const fields: Fields = period ? fieldsOf(period, dated) : {};
  return pairs.every(([name, value]) => fields[name] === value) ? { period } : undefined;
}
