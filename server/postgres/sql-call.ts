// A call of one of the functions in migrations/functions/, with its request and its answer in JSON.
import { SCHEMA_VERSION } from "../core/protocol/node.js";
import { type Query, selectText } from "./statements.js";
import { toWire } from "./wire.js";

const NOT_PLAIN = /[^ -~]|\\u/;
const JSON_STRING = /"(?:[^"\\]|\\.)*"/g;
/** Starts a string that its node's encoding cannot hold. The hex of its UTF-8 follows. */
const PACKED = "\u0001";

/**
 * `name` is never a user's text. The request goes as base64, so that nothing in it needs quoting, or as
 * a parameter if it holds a template's key. `within` puts the call into a larger expression.
 */
export async function callFunction<T>(
  query: Query,
  name: string,
  request: object,
  within = (call: string) => call,
): Promise<T> {
  const json = toWire({ schemaVersion: SCHEMA_VERSION, ...request });
  const isPlain = !NOT_PLAIN.test(json);
  const bytes = Buffer.from(isPlain ? json : pack(json));
  const hasKey = json.includes('"secret":');
  const source = hasKey ? "$1::bytea" : `decode('${bytes.toString("base64")}', 'base64')`;
  const text = `convert_from(${source}, 'UTF8')`;
  const call = `ticketd.${name}(${isPlain ? `${text}::jsonb` : `ticketd.unpack(${text})`})`;
  const answer = await selectText(query, `(${within(call)})::text`, hasKey ? bytes : undefined);
  return JSON.parse(answer, answer.includes("\\u0001") ? unpacked : undefined) as T;
}

/** Puts each string that is not ASCII on a line of its own, in hex, as `ticketd.unpack()` takes it. */
function pack(json: string): string {
  return json.replace(JSON_STRING, (literal) =>
    NOT_PLAIN.test(literal)
      ? `\n${Buffer.from(JSON.parse(literal) as string).toString("hex")}\n`
      : literal,
  );
}

function unpacked(_: string, value: unknown): unknown {
  const isPacked =
    typeof value === "string" && value.startsWith(PACKED) && /^.[0-9a-f]+$/.test(value);
  return isPacked ? Buffer.from(value.slice(1), "hex").toString() : value;
}
