// The sequences file: YAML or JSON that maps each name to the flags of `sequence create`.
import { dirname, resolve } from "node:path";
import { isMap, isScalar, isSeq } from "yaml";
import { messageOf, quote } from "../../../../client/common/errors.js";
import { checkName } from "../../../../client/common/limits.js";
import { nearest } from "../../../../client/common/suggest.js";
import type { SequenceOptions } from "../../../../client/index.js";
import { readText } from "../../input/text-file.js";
import { optionsOf, toggle, UsageError } from "../../input/usage.js";
import { oneOf } from "../../input/values.js";
import { parseYaml, type Yaml } from "../../input/yaml.js";
import {
  DEFINITION_FLAGS,
  type DefinitionFlags,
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
  readonly flags: DefinitionFlags & { retired?: boolean };
  readonly definition: SequenceOptions;
  readonly secret: Uint8Array | undefined;
}

/** Such as "year-starts", "year_starts" and "YearStarts". */
const plain = (name: string) => name.toLowerCase().replace(/[-_ ]/g, "");
const FIELDS = optionsOf({ ...DEFINITION_FLAGS, retired: toggle("") });
const OPTIONS = new Map(FIELDS.map((option) => [plain(option.name()), option]));

/** Throws with everything that is wrong with the file. */
export function readSequencesFile(flag: string, path: string): Wanted[] {
  const text = tidied(readText(flag, path, MAX_BYTES));
  // The library's own check for repeated names takes time in their square.
  const yaml = parseYaml(text, { uniqueKeys: false });
  const whereIs = (node: unknown) => `${path}, line ${yaml.lineOf(node)}`;
  const fieldsOf = fieldReader(yaml);
  const { contents, errors } = yaml.document;
  if (errors[0]) {
    throw new UsageError(
      `${path}, line ${yaml.lineAt(errors[0].pos[0])}: ${errors[0].message}. Indent with spaces, start a note with "#", ` +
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
      const given = fieldsOf(entry.value);
      if (!given) throw new Error(`"${name}" needs fields, indented below it or as in ${SAMPLE}`);
      for (const { key, value } of given) {
        where = whereIs(key);
        readField(String(key), value, fields);
      }
      where = whereIs(entry.key);
      if (!("strategy" in fields)) throw new Error(`"${name}" has no strategy`);
      const flags = fields as Wanted["flags"];
      const definition = definitionOf(name, flags);
      const secretFile = flags.secretFile && resolve(dirname(path), flags.secretFile);
      all.set(name, { name, where, flags, definition, secret: secretOf({ ...flags, secretFile }) });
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

/** A quoted text, a note, or an unquoted template or path. Else a "//" note, or an unusual space. */
const UNTIDY =
  /("(?:[^"\\\n]|\\.)*"?|'[^'\n]*'?|#.*)|((?:template|secret.?file):)\p{Zs}+([^\s"'].*)|(?<!\S)\/\/.*|\p{Zs}/giu;

/** Without JavaScript's notes, and the no-break spaces of a web page. Values keep theirs. */
function tidied(text: string): string {
  return text
    .replace(/\r\n?/g, "\n")
    .replace(UNTIDY, (_, kept?: string, key?: string, value?: string) =>
      key ? `${key} ${value?.trimEnd() ?? ""}` : (kept ?? " "),
    );
}

interface Field {
  readonly key: unknown;
  /** Text, unless the file has something else there. */
  readonly value: unknown;
}

/** Gives a map's own fields, and then those that it merges with "<<". Each map is read once. */
function fieldReader({ resolve }: Yaml): (node: unknown) => Field[] | undefined {
  const read = new Map<unknown, Field[] | undefined>();
  return function fieldsOf(node) {
    const map = resolve(node);
    if (read.has(map) || !isMap(map)) return read.get(map);
    // One that merges itself finds nothing.
    read.set(map, undefined);
    const [fields, sources] = [[] as Field[], [] as unknown[]];
    for (const item of map.items) {
      const [key, value] = [resolve(item.key), resolve(item.value)];
      if (String(key) !== "<<") fields.push({ key, value: isScalar(value) ? value.value : value });
      else for (const source of isSeq(value) ? value.items : [value]) sources.push(source);
    }
    const names = new Set(fields.map(({ key }) => plain(String(key))));
    for (const source of sources) {
      const merged = fieldsOf(source);
      if (!merged) throw new Error('"<<" needs the fields of an earlier entry, as in <<: *ANCHOR');
      fields.push(...merged.filter(({ key }) => !names.has(plain(String(key)))));
      for (const { key } of merged) names.add(plain(String(key)));
    }
    // With more than this, one is unknown or repeated, and is refused all the same.
    return read.set(map, fields.slice(0, OPTIONS.size + 1)).get(map);
  };
}

function readField(key: string, value: unknown, fields: Record<string, unknown>): void {
  const option = OPTIONS.get(plain(key));
  if (!option) {
    const names = FIELDS.map((option) => option.name());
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
