// Errors as the Connect protocol has them: https://connectrpc.com/docs/protocol#error-codes
import type { TicketdError } from "../../../client/common/errors.js";
import { MAX_REQUEST_BYTES } from "../../../client/common/limits.js";
import { REASON_TRAILER } from "../../../client/common/reasons.js";
import { trailersOf } from "../../api/calls.js";

export interface HttpError {
  readonly status: number;
  readonly code: string;
  readonly reason: string;
  readonly message: string;
  /** Names and values in turn. */
  readonly headers: readonly string[];
}

/** By gRPC's status code. A proxy passes on whichever it got. */
const CODES: Partial<Record<number, [code: string, status: number]>> = {
  1: ["canceled", 499],
  3: ["invalid_argument", 400],
  4: ["deadline_exceeded", 504],
  5: ["not_found", 404],
  6: ["already_exists", 409],
  7: ["permission_denied", 403],
  8: ["resource_exhausted", 429],
  9: ["failed_precondition", 400],
  10: ["aborted", 409],
  11: ["out_of_range", 400],
  12: ["unimplemented", 501],
  13: ["internal", 500],
  14: ["unavailable", 503],
  15: ["data_loss", 500],
  16: ["unauthenticated", 401],
};

export function httpErrorOf(error: TicketdError): HttpError {
  const { reason, message, retryAfterMs } = error;
  const [code, status] = CODES[error.code] ?? ["unknown", 500];
  const headers = trailersOf(error).flat();
  if (status === 401) headers.push("www-authenticate", "Bearer");
  if (retryAfterMs !== undefined)
    headers.push("retry-after", String(Math.ceil(retryAfterMs / 1000)));
  return { status, code, reason, message, headers };
}

/** The reasons that only HTTP has. The words are public: add to them, never rename one. */
export const REFUSALS = {
  WEB_PAGE_REFUSED: { status: 403, code: "permission_denied" },
  UNKNOWN_ROUTE: { status: 404, code: "unimplemented" },
  POST_REQUIRED: { status: 405, code: "unimplemented", headers: ["allow", "POST"] },
  // Connect's own status for this code is 429, which asks for a retry.
  REQUEST_TOO_LARGE: { status: 413, code: "resource_exhausted" },
  UNSUPPORTED_TYPE: { status: 415, code: "invalid_argument" },
  UNSUPPORTED_ENCODING: {
    status: 501,
    code: "unimplemented",
    headers: ["accept-encoding", "gzip"],
  },
} as const;

export function refusal(reason: keyof typeof REFUSALS, message: string): HttpError {
  const { headers, ...rest } = { headers: [], ...REFUSALS[reason] };
  return { ...rest, reason, message, headers: [REASON_TRAILER, reason, ...headers] };
}

export const TOO_LARGE = refusal(
  "REQUEST_TOO_LARGE",
  `a body has at most ${MAX_REQUEST_BYTES} bytes`,
);
