import { FF1 } from "@noble/ciphers/ff1.js";
import { messageOf, quote, TicketdError } from "../../common/errors.js";
import { checkId, checkScope, MAX_ID } from "../../common/limits.js";
import { digitsOf, valueOf, writeDigits } from "../base62.js";
import { readSecret } from "../secret.js";
import { checkDigitOf, DECIMAL, tidy } from "./alphabets.js";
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
}

export interface Template {
  /** A dated gapless number needs its `period`, as any day of it. An ordered ID holds its own. */
  format(id: bigint, of?: { scope?: string; period?: string }): string;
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
  const codec = new TemplateCodec(template, key);
  return {
    format: (id, of) => codec.format(id, of?.scope ?? "", of?.period),
    parse: (text, of) => codec.parse(text, of?.scope),
  };
}

class TemplateCodec {
  readonly #template: Checked;
  readonly #key: Uint8Array | undefined;
  readonly #radix: number;
  readonly #read: (text: string) => string[] | undefined;

  constructor(template: Checked, key: Uint8Array | undefined) {
    this.#template = template;
    this.#key = key;
    this.#radix = template.number.alphabet.digits.length;
    this.#read = createReader(template);
  }

  format(id: bigint, scope: string, day: string | undefined): string {
    const { tokens, number, dated, min, max, periodSize } = this.#template;
    checkId(id, MAX_ID);
    this.#checkScope(scope);
    const period = this.#periodOf(id, day);
    const value = periodSize ? id % periodSize : id;
    if (value < min || value > max) {
      const why = `the sequence's numbers are from ${min} to ${max}; got ${value}`;
      throw new TicketdError("INVALID_ID", why);
    }
    const plain = digitsOf(value, number.width, this.#radix);
    const digits = this.#cipherOf(scope, period)?.encrypt(plain) ?? plain;
    const fields = dated && period ? fieldsOf(period, dated) : undefined;
    return tokens
      .map((token) => {
        if (token.kind === "literal") return token.source;
        if (token.kind === "scope") return scope;
        if (token.kind === "date") return fields?.[token.name];
        const shown = token.kind === "number" ? digits : [checkDigitOf(digits, this.#radix)];
        return writeDigits(shown, number.alphabet.digits);
      })
      .join("");
  }

  parse(text: string, givenScope: string | undefined): ParsedText {
    const { template, tokens, number, dated, min, max, periodSize } = this.#template;
    if (typeof text !== "string") {
      throw new TicketdError("INVALID_ID", `a text is a string; got a ${typeof text}`);
    }
    this.#checkScope(givenScope ?? "");
    const refuse = (why: string) => new TicketdError("INVALID_ID", `${quote(text)} ${why}`);
    const indexOf = (kind: string) => tokens.findIndex((token) => token.kind === kind);
    // Spaces beside a scope at the text's edge are part of it, unless the caller knows better.
    const trimmed = givenScope === undefined ? undefined : this.#read(text.trim());
    const parts = trimmed && trimmed[indexOf("scope")] === givenScope ? trimmed : this.#read(text);
    if (!parts) throw refuse(`does not have the form ${template}`);
    const partOf = (kind: string) => parts[indexOf(kind)];
    const digitsIn = (part = "") =>
      Array.from(tidy(part, number.alphabet), (digit) => number.alphabet.digits.indexOf(digit));

    const digits = digitsIn(partOf("number"));
    const [check] = digitsIn(partOf("check"));
    if (check !== undefined && check !== checkDigitOf(digits, this.#radix)) {
      throw refuse("has a typo: its check character does not match its number");
    }
    if (digits.length > number.width && digits[0] === 0) throw refuse("has too many zeros");

    const scope = partOf("scope") ?? givenScope ?? "";
    if (scope !== (givenScope ?? scope)) throw refuse(`is of another scope, ${quote(scope)}`);
    try {
      checkScope(scope);
    } catch (error) {
      throw refuse(`is of no scope: a ${messageOf(error)}`);
    }

    const period = dated && this.#periodIn(parts);
    if (dated && !period) throw refuse("names no period of the sequence");

    const value = valueOf(this.#cipherOf(scope, period)?.decrypt(digits) ?? digits, this.#radix);
    // The value of a mistyped secret is not shown: it would be a pair of plain text and cipher text.
    if (value < min || value > max)
      throw refuse("is outside the sequence's range. Is it mistyped?");
    const id = dated && period && periodSize ? prefixOf(period, dated) * periodSize + value : value;
    return { id, scope, period };
  }

  /** The tweak keeps one scope's or period's texts from saying anything of another's. */
  #cipherOf(scope: string, period = ""): ReturnType<typeof FF1> | undefined {
    return this.#key && FF1(this.#radix, this.#key, new TextEncoder().encode(period + scope));
  }

  #checkScope(scope: string): void {
    if (scope === "") return;
    if (this.#template.scoped) checkScope(scope);
    else throw new TicketdError("INVALID_ARGUMENT", "only a gapless sequence has scopes");
  }

  #periodOf(id: bigint, day: string | undefined): string | undefined {
    const { dated, periodSize } = this.#template;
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

  /** The period that every date token of the text agrees on. */
  #periodIn(parts: string[]): string | undefined {
    const { tokens, dated } = this.#template;
    const shown = tokens.flatMap((token, at) =>
      token.kind === "date" ? [[token.name, tidy(parts[at] ?? "", DECIMAL)] as const] : [],
    );
    const period = dated && periodFrom(Object.fromEntries(shown), dated);
    const fields = period && fieldsOf(period, dated);
    return fields && shown.every(([name, value]) => fields[name] === value) ? period : undefined;
  }
}
