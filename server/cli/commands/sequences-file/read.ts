// The sequences file: YAML or JSON that maps each name to the flags of `sequence create`.
import { dirname, resolve } from "node:path";
import { Option } from "commander";
import {
  type Document,
  isMap,
  isNode,
  isScalar,
  LineCounter,
  type Pair,
  parseDocument,
} from "yaml";
import { messageOf, quote } from "../../../../client/common/errors.js";
import { checkName } from "../../../../client/common/limits.js";
import { nearest } from "../../../../client/common/suggest.js";
import type { SequenceOptions } from "../../../../client/index.js";
import { readText } from "../../input/text-file.js";
import { UsageError } from "../../input/usage.js";
import { oneOf } from "../../input/values.js";
import {
  type CreationFlags,
  creationOptions,
  definitionOf,
  secretOf,
} from "../sequence/definition.js";

/** Room for the export of a cluster at its limit of sequences. */
const MAX_BYTES = 32 * 2 ** 20;
const MAX_PROBLEMS_SHOWN = 20;
const SAMPLE = "orders: { strategy: auto-increment }";

export interface Wanted {
  readonly name: string;
  /** Such as `sequences.yml, line 3`. */
  readonly where: string;
  /** What the file says of it, and nothing else. */
  readonly flags: CreationFlags & { retired?: boolean };
  readonly definition: SequenceOptions;
  readonly secret: Uint8Array | undefined;
}

/** Such as "year-starts", "year_starts" and "YearStarts". */
const plain = (name: string) => name.toLowerCase().replace(/[-_ ]/g, "");
const OPTIONS = new Map(
  [...creationOptions(), new Option("--retired")].map((option) => [plain(option.name()), option]),
);

/** Throws with everything that is wrong with the file. */
export function readSequencesFile(flag: string, path: string): Wanted[] {
  const text = readText(flag, path, MAX_BYTES).replace(/\r\n?/g, "\n");
  const lineCounter = new LineCounter();
  // In this schema every value is text, so 04:00 is no count of minutes and a maximum keeps its
  // digits. The library's own check for repeated names takes time in their square.
  const options = { schema: "failsafe", merge: true, uniqueKeys: false, prettyErrors: false };
  const document = parseDocument(text, { ...options, lineCounter });
  const at = (offset = 0) => `${path}, line ${lineCounter.linePos(offset).line}`;
  const whereIs = (node: unknown) => at(isNode(node) ? node.range?.[0] : 0);
  const { contents, errors } = document;
  if (errors[0]) {
    throw new UsageError(
      `${at(errors[0].pos[0])}: ${errors[0].message}. Indent with spaces, start a note with "#", ` +
        "and put a template in quotes",
    );
  }
  if (!isMap(contents)) {
    throw new UsageError(`${whereIs(contents)}: each sequence must be an entry such as ${SAMPLE}`);
  }
  const [all, problems] = [new Map<string, Wanted>(), [] as string[]];
  for (const entry of contents.items) {
    let where = whereIs(entry.key);
    try {
      const name = String(entry.key).trim();
      checkName(name, "a name");
      if (all.has(name)) throw new Error(`"${name}" is in the file twice`);
      const fields: Record<string, unknown> = {};
      for (const [key, value, node = entry.key] of fieldsOf(entry, document)) {
        where = whereIs(node);
        readField(key, value, fields);
      }
      where = whereIs(entry.key);
      all.set(name, { name, where, ...wantedOf(name, fields, dirname(path)) });
    } catch (error) {
      problems.push(`${where}: ${withoutDashes(messageOf(error))}`);
    }
  }
  if (problems.length > 0) throw new UsageError(listProblems(problems));
  return [...all.values()];
}

export function listProblems(problems: readonly string[]): string {
  const more = problems.length - MAX_PROBLEMS_SHOWN;
  const lines = [
    ...problems.slice(0, MAX_PROBLEMS_SHOWN),
    ...(more > 0 ? [`and ${more} more`] : []),
  ];
  return ["the file cannot be applied, and nothing has changed:", ...lines].join("\n  ");
}

/** Messages that speak of flags. */
export function withoutDashes(message: string): string {
  return message.replace(/(^|\s)--(?=[a-z])/g, "$1");
}

/** Each field with its value, and its place unless that is behind an alias. */
function fieldsOf({ key, value }: Pair, document: Document): [string, unknown, unknown?][] {
  const fields: unknown = isNode(value) && value.toJS(document, { mapAsMap: true });
  if (!(fields instanceof Map)) {
    throw new Error(`${quote(String(key))} needs fields, indented below it or as in ${SAMPLE}`);
  }
  const keys = isMap(value) ? value.items.map((item) => item.key).filter(isScalar) : [];
  return [...(fields as Map<unknown, unknown>)].flatMap(([name, text]) => {
    const nodes = keys.filter((node) => node.value === name);
    return (nodes.length > 0 ? nodes : [undefined]).map((node): [string, unknown, unknown] => [
      String(name),
      text,
      node,
    ]);
  });
}

function readField(key: string, value: unknown, fields: Record<string, unknown>): void {
  const option = OPTIONS.get(plain(key));
  if (!option) {
    const names = [...OPTIONS.values()].map((option) => option.name());
    const meant = nearest(key, names);
    const cure = meant ? `Did you mean ${meant}?` : `It may have ${names.join(", ")}`;
    throw new Error(`a sequence has no field ${quote(key)}. ${cure}`);
  }
  const name = option.name();
  if (option.attributeName() in fields) throw new Error(`${name} is given twice`);
  if (typeof value !== "string" || value.trim() === "") {
    throw new Error(`${name} needs one value. Put it in quotes if it has "{", "[" or "#"`);
  }
  if (value.includes("\uFFFD")) throw new Error(`${name} is not UTF-8. Save the file as UTF-8`);
  if (/^[“”‘’„]/.test(value)) throw new Error(`${name} is in curly quotes. Use straight ones`);
  try {
    fields[option.attributeName()] = option.isBoolean()
      ? /^(true|yes|on)$/.test(oneOf("true", "false", "yes", "no", "on", "off")(value))
      : (option.parseArg?.<unknown>(value, undefined) ?? value);
  } catch (cause) {
    throw new Error(`${name} is ${quote(value)}. ${messageOf(cause)}`, { cause });
  }
}

function wantedOf(name: string, fields: object, directory: string): Omit<Wanted, "name" | "where"> {
  if (!("strategy" in fields)) throw new Error(`"${name}" has no strategy`);
  const flags = fields as Wanted["flags"];
  const secretFile = flags.secretFile && resolve(directory, flags.secretFile);
  return {
    flags,
    definition: definitionOf(name, flags),
    secret: secretOf({ ...flags, secretFile }),
  };
}
