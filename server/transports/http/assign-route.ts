// POST /v1/assign/NAME?scope=S&date=D gives the number of its Idempotency-Key, as text.
import type { IncomingMessage } from "node:http";
import { TicketdError } from "../../../client/common/errors.js";
import type { AssignRequest, AssignResponse } from "../../../proto/index.js";
import { type Method, methodNamed } from "../../api/method.js";
import type { Format, Route } from "./http-call.js";
import { readPlainRequest } from "./plain-request.js";

export const ASSIGN_PATH = "/v1/assign";

const TEXT: Format<AssignResponse> = {
  contentType: "text/plain; charset=utf-8",
  write: ({ entry }) => `${entry?.text ?? ""}\n`,
};

export function assignRoute(methods: readonly Method[]): Route {
  const assign = methodNamed(methods, "Assign");
  return (call) => call.readBody((body) => call.answer(assign, read(call.request, body), TEXT));
}

/** The request, or the error to answer with. */
function read(request: IncomingMessage, body: Buffer): unknown {
  try {
    const { sequence, parameters } = readPlainRequest(request, body, ASSIGN_PATH, [
      "scope",
      "date",
    ]);
    return { sequence, ...parameters, key: keyOf(request) } satisfies AssignRequest;
  } catch (error) {
    return error;
  }
}

/** A header has no agreed encoding, so beyond ASCII one key could arrive as several. */
function keyOf({ headersDistinct }: IncomingMessage): string {
  const [key = "", ...others] = headersDistinct["idempotency-key"] ?? [];
  if (others.length === 0 && /^[ -~]+$/.test(key)) return key;
  throw new TicketdError(
    "INVALID_ARGUMENT",
    "send one Idempotency-Key header, with the document's own key in printable ASCII. " +
      "For other keys, POST to /ticketd.v1.NumberService/Assign",
  );
}
