// Splits a template into its tokens. Whether they make sense together is for rules.ts to say.
import { TicketdError } from "../../common/errors.js";
import { type Alphabet, BASE32, BASE62, DECIMAL } from "./alphabets.js";
import { DOC_TOKENS, type DocToken } from "./document-dates.js";
import { DATE_TOKENS, type DateToken } from "./periods.js";

const MAX_TEMPLATE_LENGTH = 128;
const MAX_WIDTH = 32;

export interface NumberToken {
  readonly kind: "number";
  readonly alphabet: Alphabet;
  readonly secret: boolean;
  /** The least number of digits; of a secret, the only one. */
  readonly width: number;
}

/** `width` is how many digits it writes. */
type Meaning =
  | NumberToken
  | { readonly kind: "date"; readonly name: DateToken; readonly width: number }
  | { readonly kind: "doc"; readonly name: DocToken; readonly width: number }
  | { readonly kind: "check" | "luhn" | "gs1" | "rf"; readonly width: number }
  | { readonly kind: "literal" | "scope" };

/** `source` is the token as the template has it, from the index `at`. */
export type Token = Meaning & { readonly source: string; readonly at: number };

const widthOf = (date: string) => (date.includes("yyyy") ? 4 : 2);

/** By name. A secret is by default wide enough for any ID. */
const MEANINGS = new Map<string, Meaning>([
  ["n", { kind: "number", alphabet: DECIMAL, secret: false, width: 1 }],
  ["base62", { kind: "number", alphabet: BASE62, secret: false, width: 1 }],
  ["base32", { kind: "number", alphabet: BASE32, secret: false, width: 1 }],
  ["secret62", { kind: "number", alphabet: BASE62, secret: true, width: 11 }],
  ["secret32", { kind: "number", alphabet: BASE32, secret: true, width: 13 }],
  ...DATE_TOKENS.map((name) => [name, { kind: "date", name, width: widthOf(name) }] as const),
  ...DOC_TOKENS.map((name) => [name, { kind: "doc", name, width: widthOf(name) }] as const),
  ["check", { kind: "check", width: 1 }],
  ["luhn", { kind: "luhn", width: 1 }],
  ["gs1", { kind: "gs1", width: 1 }],
  ["rf", { kind: "rf", width: 2 }],
  ["scope", { kind: "scope" }],
]);

/** `at` is the index of the fault, where it has one. */
export function templateError(template: string, why: string, at?: number): TicketdError {
  const place =
    at === undefined ? "" : `, at character ${Array.from(template.slice(0, at)).length + 1}`;
  const shown = JSON.stringify(template.slice(0, MAX_TEMPLATE_LENGTH));
  return new TicketdError("INVALID_DEFINITION", `template ${shown}${place}: ${why}`);
}

export function tokensOf(template: string): Token[] {
  const refuse = (why: string, at?: number) => templateError(template, why, at);
  if (template.length > MAX_TEMPLATE_LENGTH) {
    throw refuse(`it has ${template.length} characters, and the limit is ${MAX_TEMPLATE_LENGTH}`);
  }
  const unseen = template.search(/[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/u);
  if (unseen >= 0) throw refuse("that is a control character, which nobody could type", unseen);
  const space = template.search(/^\s|\s$/);
  if (space >= 0) throw refuse("a text cannot start or end with a space. Take it out", space);
  return Array.from(template.matchAll(/\{([^{}]*)\}|[^{}]+|[{}]/g), (match) => {
    const { 0: source, 1: inside, index: at } = match;
    if (source === "{") throw refuse('this "{" has no "}"', at);
    if (source === "}") throw refuse('this "}" has no "{"', at);
    const meaning = inside === undefined ? { kind: "literal" as const } : meaningOf(inside);
    if (typeof meaning === "string") throw refuse(`${source} ${meaning}`, at);
    return { ...meaning, source, at };
  });
}

/** Gives a string if the token is wrong, which says why. */
function meaningOf(inside: string): Meaning | string {
  const [name = "", width] = inside.split(/:(.*)/);
  const meaning = MEANINGS.get(name);
  if (!meaning) {
    const tidied = name.trim().toLowerCase();
    return MEANINGS.has(tidied)
      ? `is not a token. Did you mean {${tidied}}?`
      : `is not a token. Those are ${Array.from(MEANINGS.keys(), (known) => `{${known}}`).join(" ")}`;
  }
  if (width === undefined) return meaning;
  if (meaning.kind !== "number") return `takes no width. Write {${name}}`;
  // FF1 needs two halves.
  const least = meaning.secret ? 2 : 1;
  const fits = /^\d+$/.test(width) && Number(width) >= least && Number(width) <= MAX_WIDTH;
  return fits
    ? { ...meaning, width: Number(width) }
    : `needs a width from ${least} to ${MAX_WIDTH}`;
}
