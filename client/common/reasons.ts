/** The gRPC status codes in use, spelled out so that pure modules need not load grpc-js. */
export const Code = {
  CANCELLED: 1,
  INVALID_ARGUMENT: 3,
  DEADLINE_EXCEEDED: 4,
  NOT_FOUND: 5,
  ALREADY_EXISTS: 6,
  PERMISSION_DENIED: 7,
  RESOURCE_EXHAUSTED: 8,
  FAILED_PRECONDITION: 9,
  OUT_OF_RANGE: 11,
  UNIMPLEMENTED: 12,
  INTERNAL: 13,
  UNAVAILABLE: 14,
  UNAUTHENTICATED: 16,
} as const;

/** Each reason with its status. The words are public: add to them, never rename one. */
export const REASON_CODES = {
  INVALID_NAME: Code.INVALID_ARGUMENT,
  INVALID_COUNT: Code.INVALID_ARGUMENT,
  COUNT_ABOVE_RATE: Code.INVALID_ARGUMENT,
  INVALID_ID: Code.INVALID_ARGUMENT,
  INVALID_DEFINITION: Code.INVALID_ARGUMENT,
  INVALID_ARGUMENT: Code.INVALID_ARGUMENT,
  MALFORMED_MESSAGE: Code.INVALID_ARGUMENT,
  UNKNOWN_SEQUENCE: Code.NOT_FOUND,
  UNKNOWN_NUMBER: Code.NOT_FOUND,
  DEFINITION_DIFFERS: Code.ALREADY_EXISTS,
  KEY_REUSED: Code.ALREADY_EXISTS,
  WRONG_STRATEGY: Code.FAILED_PRECONDITION,
  NODE_REQUIRED: Code.FAILED_PRECONDITION,
  SEQUENCE_CLOSED: Code.FAILED_PRECONDITION,
  SEQUENCE_RETIRED: Code.FAILED_PRECONDITION,
  CREATION_HELD: Code.FAILED_PRECONDITION,
  WRONG_CLUSTER: Code.UNAVAILABLE,
  NO_MAJORITY: Code.UNAVAILABLE,
  NO_NODE: Code.UNAVAILABLE,
  CEILING_REACHED: Code.UNAVAILABLE,
  NO_FREE_WORKER: Code.UNAVAILABLE,
  CLOCK_OUT_OF_LINE: Code.UNAVAILABLE,
  DRAINING: Code.UNAVAILABLE,
  STREAM_EXPIRED: Code.UNAVAILABLE,
  SEQUENCE_EXHAUSTED: Code.OUT_OF_RANGE,
  TOO_MANY_WAITING: Code.RESOURCE_EXHAUSTED,
  TOO_MANY_STREAMS: Code.RESOURCE_EXHAUSTED,
  TOO_MANY_SEQUENCES: Code.RESOURCE_EXHAUSTED,
  QUOTA_EXCEEDED: Code.RESOURCE_EXHAUSTED,
  TOKEN_MISSING: Code.UNAUTHENTICATED,
  TOKEN_WRONG: Code.UNAUTHENTICATED,
  ADMIN_REQUIRED: Code.PERMISSION_DENIED,
  SEQUENCE_FORBIDDEN: Code.PERMISSION_DENIED,
  INTERNAL: Code.INTERNAL,

  // Raised by the client itself.
  NO_SERVER: Code.UNAVAILABLE,
  TIMEOUT: Code.DEADLINE_EXCEEDED,
  ABORTED: Code.CANCELLED,
  CLOSED: Code.CANCELLED,
} as const;

export type Reason = keyof typeof REASON_CODES;

export const REASON_TRAILER = "ticketd-reason";
export const MAX_COUNT_TRAILER = "ticketd-max-count";
/** In the metadata of every answer. A request that sends it is refused by any other cluster. */
export const CLUSTER_HEADER = "ticketd-cluster";
/** With QUOTA_EXCEEDED: how many milliseconds to wait before asking again. */
export const RETRY_AFTER_TRAILER = "ticketd-retry-after-ms";
/** Asks to be told, after so many milliseconds, that a request is still being worked on. */
export const WORKING_HEADER = "ticketd-working-ms";
/**
 * A release that added fields which an earlier server would drop, and then act without. A request that
 * has one ends its cluster header with ";since=" and the release. An earlier server takes that for
 * another cluster, and refuses.
 */
export type Since = "0.3" | "0.4";

/** A cluster header without its mark, if this release knows that mark. */
export function withoutSince(header: string): string {
  return header.replace(/;since=0\.[34]$/, "");
}
