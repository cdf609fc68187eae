// The callers file. A message names a line and never quotes it, as any word there may be a token.
import * as v from "valibot";
import { type ErrorCode, isAlias, isMap, isScalar, isSeq } from "yaml";
import { CALLER_KEYS, CALLERS } from "../../api/credentials.js";
import type { CallerOptions } from "../../options.js";
import { readText } from "./text-file.js";
import { tokensOf } from "./tokens.js";
import { UsageError } from "./usage.js";
import { parseYaml, type Yaml } from "./yaml.js";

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

/** Keys may differ in case, hyphens and the plural. */
const gist = (key: string) => key.toLowerCase().replace(/[-_ ]|s$/g, "");

type Warn = (message: string) => void;

export function readCallers(path: string, warn: Warn): Record<string, CallerOptions> {
  return new CallersFile(readText(FLAG, path), warn).callers();
}

class CallersFile {
  readonly #yaml: Yaml;
  readonly #warn: Warn;
  /** The entry that each token was first seen in. */
  readonly #owners = new Map<string, unknown>();
  /** Where each caller stands, and each of its keys, for the line of a refusal. */
  readonly #nodes = new Map<string | undefined, unknown>();

  constructor(text: string, warn: Warn) {
    this.#warn = warn;
    // Text that was copied from a web page has no-break spaces, which no token or name holds.
    const tidied = text.replaceAll("\u00a0", " ");
    this.#yaml = parseYaml(tidied, { uniqueKeys: true });
    const { errors, warnings } = this.#yaml.document;
    const [problem] = [...errors, ...warnings];
    if (!problem) return;
    const [position] = problem.pos;
    const cause = tidied.startsWith("```", position)
      ? "this is the fence of a Markdown sample. Take out the lines that start with ```"
      : (CAUSES[problem.code] ?? `this is not valid YAML. ${QUOTE_IT}`);
    throw new UsageError(`${FLAG}, line ${this.#yaml.lineAt(position)}: ${cause}`);
  }

  callers(): Record<string, CallerOptions> {
    const root = this.#yaml.document.contents;
    if (!isMap(root) || root.items.length === 0) {
      throw this.#refuse(root, `the file names no caller: ${SHAPE}`);
    }
    const entries = root.items.map(({ key, value }) => [this.#text(key), this.#caller(key, value)]);
    const result = v.safeParse(CALLERS, Object.fromEntries(entries), { abortEarly: true });
    if (result.success) return result.output;
    const [{ path = [], message }] = result.issues;
    const [name, key = "", item] = path.map((step) => String(step.key));
    const whole = name === undefined ? "the callers" : "a caller";
    const subject = key ? `${item ? "each of " : ""}its ${key}` : whole;
    const node = this.#nodes.get([name, key].join("\n")) ?? this.#nodes.get(name) ?? root;
    throw this.#refuse(node, `${subject} ${message}`);
  }

  /** An entry as `startServer` takes it, still to be checked. */
  #caller(name: unknown, node: unknown): object {
    const entry = this.#resolve(node);
    if (!isMap(entry)) throw this.#refuse(name, SHAPE);
    this.#nodes.set(this.#text(name), name);
    const caller = new Map<string, unknown>();
    for (const { key, value } of entry.items) {
      const field = CALLER_KEYS.find((known) => gist(known) === gist(this.#text(key)));
      if (!field) throw this.#refuse(key, `the only keys are ${CALLER_KEYS.join(", ")}: ${SHAPE}`);
      if (caller.has(field)) throw this.#refuse(key, `the key ${field} stands twice`);
      this.#nodes.set([this.#text(name), field].join("\n"), key);
      caller.set(field, this.#value(field, value, name));
    }
    return { admin: false, ...Object.fromEntries(caller) };
  }

  #value(field: string, node: unknown, owner: unknown): unknown {
    if (field === "tokens") return this.#items(node).map((item) => this.#token(item, owner));
    // No name has a comma or a space, so those can only separate.
    if (field === "sequences")
      return this.#items(node).flatMap((item) => this.#text(item).match(/[^\s,;]+/g) ?? "");
    const text = this.#text(node);
    // A comma or a dot could mean thousands or a fraction, by the writer's country.
    if (field === "idsPerSecond")
      return /^\d[\d_]*$/.test(text) ? Number(text.replaceAll("_", "")) : text;
    return /^(true|yes|on|1)$/i.test(text) || (/^(false|no|off|0|)$/i.test(text) ? false : text);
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
        `the caller on line ${this.#yaml.lineOf(first)} has this token too. Give each its own`,
      );
    }
    this.#owners.set(token, owner);
    return token;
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
    const anchored = this.#yaml.resolve(node);
    if (anchored) return anchored;
    throw this.#refuse(node, `YAML takes this for an alias. ${QUOTE_IT}`);
  }

  #refuse(node: unknown, cause: string): UsageError {
    return new UsageError(`${this.#where(node)}: ${cause}`);
  }

  #where(node: unknown): string {
    return `${FLAG}, line ${this.#yaml.lineOf(node)}`;
  }
}
