// POST /v1/next/NAME?count=N&format=F gives IDs as text, one a line.
import { unescape } from "node:querystring";
import { ID_FORMATS } from "../../../client/codec/formats.js";
import { idsOf } from "../../../client/common/blocks/block.js";
import { quote, TicketdError } from "../../../client/common/errors.js";
import { MAX_BATCH_COUNT } from "../../../client/common/limits.js";
import type { Drawn } from "../../api/id-calls.js";
import type { Method } from "../../api/method.js";
import type { Format, HttpCall } from "./http-call.js";
import type { Route } from "./routes.js";

const PATH = "/v1/next";

function lines(write: (id: bigint) => string): Format<Drawn> {
  return {
    contentType: "text/plain",
    write({ blocks }) {
      const only = blocks.length === 1 ? blocks[0] : undefined;
      return `${only?.count === 1 ? write(only.first) : idsOf(blocks).map(write).join("\n")}\n`;
    },
  };
}

const DECIMAL = lines(ID_FORMATS.decimal);
const FORMATS = new Map(Object.entries(ID_FORMATS).map(([name, write]) => [name, lines(write)]));

interface Asked {
  sequence: string;
  count: number;
  format: Format<Drawn>;
}

export function isPlainRoute(url: string): boolean {
  return url.startsWith(PATH) && "/?".includes(url.charAt(PATH.length));
}

export function plainRoute(methods: readonly Method[]): Route {
  const named = (wanted: string) => methods.find(({ name }) => name === wanted) as Method;
  const [next, nextBatch] = [named("Next"), named("NextBatch")];
  const answer = (call: HttpCall, body: Buffer) => {
    let asked;
    try {
      checkEmpty(body);
      asked = readUrl(call.request.url ?? "");
    } catch (error) {
      call.answer(next, error, DECIMAL);
      return;
    }
    call.answer(asked.count === 1 ? next : nextBatch, asked, asked.format);
  };
  return (call) => call.readBody((body) => answer(call, body));
}

/** A count in the body would otherwise be ignored without a word. Some tools always send `{}`. */
function checkEmpty(body: Buffer): void {
  if (body.length === 0 || ["", "{}"].includes(body.toString().trim())) return;
  throw new TicketdError(
    "INVALID_ARGUMENT",
    `this route takes no body. Put the options in the URL, as in ${PATH}/orders?count=5`,
  );
}

function readUrl(url: string): Asked {
  const queryAt = url.indexOf("?");
  let name = url.slice(PATH.length + 1, queryAt < 0 ? undefined : queryAt);
  if (name.endsWith("/")) name = name.slice(0, -1);
  if (name.includes("%")) name = unescape(name);
  const asked = { sequence: name, count: 1, format: DECIMAL };
  if (queryAt < 0) return asked;
  const seen = new Set<string>();
  for (const [typed, value] of new URLSearchParams(url.slice(queryAt))) {
    const key = typed.trim().toLowerCase();
    if (seen.has(key)) throw new TicketdError("INVALID_ARGUMENT", `${key} is given twice`);
    seen.add(key);
    if (key === "count") asked.count = countOf(value);
    else if (key === "format") asked.format = formatOf(value);
    else {
      throw new TicketdError(
        "INVALID_ARGUMENT",
        `the parameters are count and format; got ${quote(typed)}`,
      );
    }
  }
  return asked;
}

function countOf(text: string): number {
  if (/^\d{1,15}$/.test(text.trim())) return Number(text);
  throw new TicketdError(
    "INVALID_COUNT",
    `count must be a whole number from 1 to ${MAX_BATCH_COUNT}, in digits alone; got ${quote(text)}`,
  );
}

function formatOf(text: string): Format<Drawn> {
  const format = FORMATS.get(text.trim().toLowerCase());
  if (format) return format;
  throw new TicketdError(
    "INVALID_ARGUMENT",
    `format must be one of ${[...FORMATS.keys()].join(", ")}; got ${quote(text)}`,
  );
}
