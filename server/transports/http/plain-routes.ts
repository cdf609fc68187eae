// The routes that need no schema: POST PATH/NAME?a=1&b=2 with no body, answered in lines of text.
import type { IncomingMessage } from "node:http";
import { unescape } from "node:querystring";
import { ID_FORMATS } from "../../../client/codec/formats.js";
import { idsOf } from "../../../client/common/blocks/block.js";
import { quote, TicketdError } from "../../../client/common/errors.js";
import { MAX_BATCH_COUNT } from "../../../client/common/limits.js";
import type { AssignResponse, NextTextResponse } from "../../../proto/index.js";
import type { Drawn } from "../../api/encode.js";
import type { Method } from "../../api/method.js";
import type { Format, Route } from "./http-call.js";

export const NEXT_PATH = "/v1/next";
export const ASSIGN_PATH = "/v1/assign";

type Query = Partial<Record<string, string>>;

interface Asked {
  readonly method: Method;
  readonly request: object;
  readonly format: Format<never>;
}

const invalid = (message: string) => new TicketdError("INVALID_ARGUMENT", message);
const methodNamed = (methods: readonly Method[], name: string) =>
  methods.find((method) => method.name === name) as Method;

function lines(write: (id: bigint) => string): Format<Drawn> {
  return {
    contentType: "text/plain",
    write({ blocks }) {
      const only = blocks.length === 1 ? blocks[0] : undefined;
      return `${only?.count === 1 ? write(only.first) : idsOf(blocks).map(write).join("\n")}\n`;
    },
  };
}

const TEXTS: Format<NextTextResponse> = {
  contentType: "text/plain; charset=utf-8",
  write: ({ ids }) => ids.map(({ text }) => `${text}\n`).join(""),
};
const ENTRY: Format<AssignResponse> = {
  contentType: "text/plain; charset=utf-8",
  write: ({ entry }) => `${entry?.text ?? ""}\n`,
};
const FORMATS = new Map<string, Format<never>>([
  ...Object.entries(ID_FORMATS).map(([name, write]) => [name, lines(write)] as const),
  ["text", TEXTS],
]);

/** /v1/next/NAME?count=N&format=F gives IDs. */
export function nextRoute(methods: readonly Method[]): Route {
  const next = methodNamed(methods, "Next");
  const nextBatch = methodNamed(methods, "NextBatch");
  const nextText = methodNamed(methods, "NextText");
  return plainRoute(NEXT_PATH, ["count", "format"], next, (sequence, parameters, { headers }) => {
    const count = countOf(parameters.count);
    const format = formatOf(parameters.format);
    const bare = count === 1 ? next : nextBatch;
    const request = { sequence, count, keyed: headers["idempotency-key"] !== undefined };
    return { method: format === TEXTS ? nextText : bare, request, format };
  });
}

/** /v1/assign/NAME?scope=S&date=D gives the number of its Idempotency-Key. */
export function assignRoute(methods: readonly Method[]): Route {
  const method = methodNamed(methods, "Assign");
  return plainRoute(ASSIGN_PATH, ["scope", "date"], method, (sequence, parameters, message) => ({
    method,
    request: { sequence, ...parameters, key: keyOf(message) },
    format: ENTRY,
  }));
}

/** A request that cannot be read fails as a call of `usual`, so that its token is checked first. */
function plainRoute(
  path: string,
  known: readonly string[],
  usual: Method,
  read: (sequence: string, parameters: Query, message: IncomingMessage) => Asked,
): Route {
  const askedBy = (message: IncomingMessage, body: Buffer): Asked => {
    // What is in a body would otherwise be ignored without a word. Some tools always send `{}`.
    if (body.length > 0 && !["", "{}"].includes(body.toString().trim())) {
      throw invalid(
        `this route takes no body. Put the options in the URL, as in ${path}/NAME?${known.join("=...&")}=...`,
      );
    }
    const { url = "" } = message;
    const queryAt = url.indexOf("?");
    let sequence = url.slice(path.length + 1, queryAt < 0 ? undefined : queryAt);
    if (sequence.endsWith("/")) sequence = sequence.slice(0, -1);
    if (sequence.includes("%")) sequence = unescape(sequence);
    return read(sequence, queryAt < 0 ? {} : parametersOf(url.slice(queryAt), known), message);
  };
  return (call) =>
    call.readBody((body) => {
      let asked: Asked;
      try {
        asked = askedBy(call.request, body);
      } catch (error) {
        asked = { method: usual, request: error as TicketdError, format: TEXTS };
      }
      call.answer(asked.method, asked.request, asked.format);
    });
}

function parametersOf(query: string, known: readonly string[]): Query {
  checkEncoded(query);
  const parameters: Query = {};
  for (const [typed, value] of new URLSearchParams(query)) {
    const key = typed.trim().toLowerCase();
    if (!known.includes(key))
      throw invalid(`the parameters are ${known.join(" and ")}; got ${quote(typed)}`);
    if (key in parameters) throw invalid(`${key} is given twice`);
    parameters[key] = value;
  }
  return parameters;
}

/** `URLSearchParams` would turn two scopes that differ in a broken character into one. */
function checkEncoded(query: string): void {
  try {
    decodeURIComponent(query);
    if (/^[ -~]*$/.test(query)) return;
  } catch {
    // Refused below.
  }
  throw invalid("the URL must be percent-encoded UTF-8, such as caf%C3%A9 for café, and %25 for %");
}

function countOf(text: string | undefined): number {
  if (text === undefined) return 1;
  if (/^\d{1,15}$/.test(text.trim())) return Number(text);
  throw new TicketdError(
    "INVALID_COUNT",
    `count must be a whole number from 1 to ${MAX_BATCH_COUNT}, in digits alone; got ${quote(text)}`,
  );
}

function formatOf(text = "decimal"): Format<never> {
  const format = FORMATS.get(text) ?? FORMATS.get(text.trim().toLowerCase());
  if (format) return format;
  throw invalid(`format must be one of ${[...FORMATS.keys()].join(", ")}; got ${quote(text)}`);
}

/** A header has no agreed encoding, so beyond ASCII one key could arrive as several. */
function keyOf({ headersDistinct }: IncomingMessage): string {
  const [key = "", ...others] = headersDistinct["idempotency-key"] ?? [];
  if (others.length === 0 && /^[ -~]+$/.test(key)) return key;
  throw invalid(
    "send one Idempotency-Key header, with the document's own key in printable ASCII. " +
      "For other keys, POST to /ticketd.v1.NumberService/Assign",
  );
}
