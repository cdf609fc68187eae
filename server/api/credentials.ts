// The rules for tokens and named callers. No message quotes a value, which may be a token.
import * as v from "valibot";
import { isName, isToken } from "../../client/common/limits.js";

/** Each is a few series in the metrics. */
const MAX_CALLERS = 1000;
/** The old one and the new one, during a rotation. */
const MAX_TOKENS = 2;
/** A team may also have one for each of its programs. */
const MAX_TOKENS_A_CALLER = 100;
const MAX_QUOTA = 1_000_000_000;

const isPattern = (pattern: string) => isName(pattern.replaceAll("*", "x"));
const textThat = (isValid: (text: string) => boolean, rule: string) =>
  v.message(v.pipe(v.string(), v.check(isValid)), rule);

const tokens = (max: number) =>
  v.pipe(
    v.array(
      textThat(isToken, "must be 1 to 1024 printable ASCII characters, without spaces"),
      "must be an array",
    ),
    v.maxLength(max, `may be at most ${max} at once`),
  );

const PATTERN = v.pipe(
  textThat((text) => text === text.toLowerCase(), "must be text in lower case"),
  v.check(
    isPattern,
    'must be a sequence\'s name (a-z, 0-9, ".", "_" and "-"), in which "*" stands for any text',
  ),
);

const CALLER_FIELDS = {
  tokens: tokens(MAX_TOKENS_A_CALLER),
  sequences: v.array(PATTERN, "must be an array"),
  admin: v.optional(v.boolean("must be true or false")),
  idsPerSecond: v.optional(
    v.message(
      v.pipe(v.number(), v.integer(), v.minValue(1), v.maxValue(MAX_QUOTA)),
      `must be a whole number from 1 to ${MAX_QUOTA}. Leave it out for no quota`,
    ),
  ),
};
export const CALLER_KEYS = Object.keys(CALLER_FIELDS);

export const CALLERS = v.pipe(
  // `record` would skip these two, and a server with no caller left asks for no token.
  v.custom<object>(
    (all) =>
      !["constructor", "prototype"].some((name) => Object.hasOwn(Object(all) as object, name)),
    'may not have the names "constructor" and "prototype"',
  ),
  v.record(
    textThat(
      (name) => /^[\p{L}\p{N}][\p{L}\p{M}\p{N} ._@/-]{0,63}$/u.test(name),
      'must be named with 1 to 64 letters, digits, spaces and "._-@/", starting with a letter or digit',
    ),
    v.strictObject(CALLER_FIELDS, ({ expected }) => {
      if (expected === '"tokens"') return "are missing. Give the caller one";
      if (expected === '"sequences"') return 'are missing. List them, or write ["*"] for all';
      return `is wrong: the only keys of a caller are ${CALLER_KEYS.join(", ")}`;
    }),
    "must be an object, by name",
  ),
  v.maxEntries(MAX_CALLERS, `may be at most ${MAX_CALLERS}`),
);

export const CREDENTIALS = {
  tokens: v.optional(tokens(MAX_TOKENS)),
  adminTokens: v.optional(tokens(MAX_TOKENS)),
  callers: v.optional(CALLERS),
};
