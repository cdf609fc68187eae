import { REASON_CODES, type Reason } from "./reasons.js";

export interface TicketdErrorOptions {
  cause?: unknown;
  /** The gRPC status, where it is not the one that goes with the reason. */
  code?: number;
  maxCount?: number;
  retryAfterMs?: number;
}

/** Every failure of the client, and every status that a server answers with. */
export class TicketdError extends Error {
  override readonly name = "TicketdError";
  /** The gRPC status code, such as 14 for UNAVAILABLE. */
  readonly code: number;
  /** A stable word to branch on. A newer server may send one that is not in `Reason` yet. */
  readonly reason: Reason;
  /** With COUNT_ABOVE_RATE: the most IDs that one request may ask of the sequence. */
  readonly maxCount: number | undefined;
  /** With QUOTA_EXCEEDED: how long to wait before asking again. */
  readonly retryAfterMs?: number;

  constructor(reason: Reason, message: string, options: TicketdErrorOptions = {}) {
    super(message, "cause" in options ? { cause: options.cause } : undefined);
    this.code = options.code ?? REASON_CODES[reason];
    this.reason = reason;
    this.maxCount = options.maxCount;
    this.retryAfterMs = options.retryAfterMs;
  }
}

/** The message of anything thrown. A failed connection to several addresses has only inner ones. */
export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && !error.message) {
    return error.errors.map(messageOf).join("; ");
  }
  return error instanceof Error ? error.message : String(error);
}

/** Someone's text made fit for a message: quoted, escaped and cut short. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 80 ? `${text.slice(0, 80)}...` : text);
}
