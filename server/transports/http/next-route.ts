// POST /v1/next/NAME?count=N&format=F gives IDs as text, one a line.
import { ID_FORMATS } from "../../../client/codec/formats.js";
import { idsOf } from "../../../client/common/blocks/block.js";
import { quote, TicketdError } from "../../../client/common/errors.js";
import { MAX_BATCH_COUNT } from "../../../client/common/limits.js";
import type { NextTextResponse } from "../../../proto/index.js";
import type { Drawn } from "../../api/encode.js";
import { type Method, methodNamed } from "../../api/method.js";
import type { Format, Route } from "./http-call.js";
import { readPlainRequest } from "./plain-request.js";

export const NEXT_PATH = "/v1/next";
const PARAMETERS = ["count", "format"];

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
const FORMATS = new Map<string, Format<never>>([
  ...Object.entries(ID_FORMATS).map(([name, write]) => [name, lines(write)] as const),
  ["text", TEXTS],
]);

export function nextRoute(methods: readonly Method[]): Route {
  const next = methodNamed(methods, "Next");
  const nextBatch = methodNamed(methods, "NextBatch");
  const nextText = methodNamed(methods, "NextText");
  return (call) =>
    call.readBody((body) => {
      let request, format;
      try {
        const { sequence, parameters } = readPlainRequest(
          call.request,
          body,
          NEXT_PATH,
          PARAMETERS,
        );
        const keyed = call.request.headers["idempotency-key"] !== undefined;
        request = { sequence, count: countOf(parameters.count), keyed };
        format = formatOf(parameters.format);
      } catch (error) {
        call.answer(next, error, TEXTS);
        return;
      }
      const bare = request.count === 1 ? next : nextBatch;
      call.answer(format === TEXTS ? nextText : bare, request, format);
    });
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
  const format = FORMATS.get(text.trim().toLowerCase());
  if (format) return format;
  throw new TicketdError(
    "INVALID_ARGUMENT",
    `format must be one of ${[...FORMATS.keys()].join(", ")}; got ${quote(text)}`,
  );
}
