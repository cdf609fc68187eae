// The callers file. A message names a line and never quotes it, as any word there may be a token.
import {
  type Document,
  type ErrorCode,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  parseDocument,
} from "yaml";
import { MAX_TOKENS_A_CALLER } from "../../api/auth.js";
import { CALLER_NAME_RULE, isCallerName, isPattern, PATTERN_RULE } from "../../api/caller.js";
import type { CallerOptions } from "../../options.js";
import { readText } from "./text-file.js";
import { tokensOf } from "./tokens.js";
import { UsageError } from "./usage.js";

const FLAG = "--callers-file";
const SHAPE = 'a caller is "NAME:", with "tokens:" and "sequences:" indented below it';
const QUOTE_IT = 'Put a token or a pattern in quotes if it starts with a sign, such as "*"';

/** The library's own messages quote the text. */
const CAUSES: Partial<Record<ErrorCode, string>> = {
  DUPLICATE_KEY: "this name or key stands twice",
  TAB_AS_INDENT: "YAML is indented with spaces, not tabs",
  BAD_INDENT: "the indentation is uneven, or a bracket before here is not closed",
  BLOCK_AS_IMPLICIT_KEY: 'the indentation is uneven, or a line has a second ": "',
  MULTILINE_IMPLICIT_KEY: 'a line lacks its ": ", or a note its "#"',
  MISSING_CHAR: "a quote, bracket, comma or colon is missing",
  MULTIPLE_DOCS: 'a second document starts here. Take out its "---"',
};

const FIELDS = new Map<string, keyof CallerOptions>([
  ["tokens", "tokens"],
  ["token", "tokens"],
  ["sequences", "sequences"],
  ["sequence", "sequences"],
  ["admin", "admin"],
]);

type Warn = (message: string) => void;

export function readCallers(path: string, warn: Warn): Record<string, CallerOptions> {
  return new CallersFile(readText(FLAG, path), warn).callers();
}

class CallersFile {
  readonly #lines = new LineCounter();
  readonly #document: Document.Parsed;
  readonly #warn: Warn;
  /** The entry that each token was first seen in. */
  readonly #owners = new Map<string, unknown>();

  constructor(text: string, warn: Warn) {
    this.#warn = warn;
    // Text that was copied from a web page has no-break spaces, which no token or name holds.
    const tidied = text.replace(/\r(?!\n)/g, "\n").replaceAll("\u00a0", " ");
    // In the failsafe schema every value is text, so that a token such as 0123 or 1e5 stays itself.
    this.#document = parseDocument(tidied, {
      schema: "failsafe",
      lineCounter: this.#lines,
      prettyErrors: false,
    });
    const [problem] = [...this.#document.errors, ...this.#document.warnings];
    if (!problem) return;
    const [position] = problem.pos;
    const cause = tidied.startsWith("```", position)
      ? "this is the fence of a Markdown sample. Take out the lines that start with ```"
      : (CAUSES[problem.code] ?? `this is not valid YAML. ${QUOTE_IT}`);
    throw new UsageError(`${FLAG}, line ${this.#lines.linePos(position).line}: ${cause}`);
  }

  callers(): Record<string, CallerOptions> {
    const root = this.#document.contents;
    if (!isMap(root) || root.items.length === 0) {
      throw this.#refuse(root, `the file names no caller: ${SHAPE}`);
    }
    const entries = root.items.map(({ key, value }) => {
      const name = this.#text(key);
      if (!isCallerName(name)) throw this.#refuse(key, CALLER_NAME_RULE);
      return [name, this.#caller(key, this.#resolve(value))] as const;
    });
    return Object.fromEntries(entries);
  }

  #caller(name: unknown, entry: unknown): CallerOptions {
    if (!isMap(entry)) throw this.#refuse(name, SHAPE);
    const fields = new Map<keyof CallerOptions, unknown>();
    for (const { key, value } of entry.items) {
      const field = FIELDS.get(this.#text(key).toLowerCase());
      if (!field)
        throw this.#refuse(key, `the only keys are tokens, sequences and admin: ${SHAPE}`);
      if (fields.has(field)) throw this.#refuse(key, `the key ${field} stands twice`);
      fields.set(field, value);
    }
    const needed = (field: keyof CallerOptions, cure: string) => {
      if (fields.has(field)) return this.#items(fields.get(field));
      throw this.#refuse(name, `this caller has no ${field}. ${cure}`);
    };
    const tokens = needed("tokens", "Give it one").map((item) => this.#token(item, name));
    if (tokens.length > MAX_TOKENS_A_CALLER) {
      throw this.#refuse(name, `a caller has at most ${MAX_TOKENS_A_CALLER} tokens`);
    }
    return {
      tokens,
      sequences: needed("sequences", 'List them, or write ["*"] for all').flatMap((item) =>
        this.#patterns(item),
      ),
      admin: fields.has("admin") && this.#yesOrNo(fields.get("admin")),
    };
  }

  #token(item: unknown, owner: unknown): string {
    const text = this.#text(item);
    if (text === "") throw this.#refuse(item, `a token is empty. ${QUOTE_IT}`);
    const [token = "", ...more] = tokensOf(this.#where(item), [text], undefined, this.#warn);
    if (more.length > 0) {
      throw this.#refuse(item, "a token has no spaces. Write several as [FIRST, SECOND]");
    }
    const first = this.#owners.get(token) ?? owner;
    if (first !== owner) {
      throw this.#refuse(
        item,
        `the caller on line ${this.#lineOf(first)} has this token too. Give each its own`,
      );
    }
    this.#owners.set(token, owner);
    return token;
  }

  /** No name has a comma or a space, so those can only separate. */
  #patterns(item: unknown): string[] {
    const patterns = this.#text(item).match(/[^\s,;]+/g) ?? [];
    if (patterns.length > 0 && patterns.every(isPattern)) return patterns;
    const inCapitals = patterns.length > 0 && patterns.every((p) => isPattern(p.toLowerCase()));
    throw this.#refuse(item, inCapitals ? "sequences' names are in lower case" : PATTERN_RULE);
  }

  #yesOrNo(node: unknown): boolean {
    const text = this.#text(node);
    if (/^(true|yes|on|1)$/i.test(text)) return true;
    if (/^(false|no|off|0|)$/i.test(text)) return false;
    throw this.#refuse(node, "admin is true or false");
  }

  /** A single value counts as a list of one. */
  #items(node: unknown): unknown[] {
    const value = this.#resolve(node);
    return isSeq(value) ? value.items : [value];
  }

  #text(node: unknown): string {
    const value = this.#resolve(node);
    if (isScalar(value)) return String(value.value).trim();
    throw this.#refuse(node, `a single value belongs here. ${QUOTE_IT}, or holds ": "`);
  }

  #resolve(node: unknown): unknown {
    if (!isAlias(node)) return node;
    const anchored = node.resolve(this.#document);
    if (anchored) return anchored;
    throw this.#refuse(node, `YAML takes this for an alias. ${QUOTE_IT}`);
  }

  #refuse(node: unknown, cause: string): UsageError {
    return new UsageError(`${this.#where(node)}: ${cause}`);
  }

  #where(node: unknown): string {
    return `${FLAG}, line ${this.#lineOf(node)}`;
  }

  #lineOf(node: unknown): number {
    return this.#lines.linePos(isNode(node) ? (node.range?.[0] ?? 0) : 0).line;
  }
}
