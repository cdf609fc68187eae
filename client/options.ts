import { quote, TicketdError } from "./common/errors.js";
import { isToken } from "./common/limits.js";
import type { TlsOptions } from "./grpc/access.js";

export interface ClientOptions {
  /** `HOST:PORT` each. A name with several addresses counts as that many servers. */
  servers: readonly string[];
  token?: string;
  tls?: boolean | TlsOptions;
  /** The longest a call takes, failover included, unless it says otherwise. Default 5,000. */
  timeoutMs?: number;
  /** How long a server may be silent before another is asked too. Default 100. */
  hedgeAfterMs?: number;
  /** The only cluster to take IDs from, as `ticketd status` shows it. Default: the servers' own. */
  clusterId?: string;
  /**
   * "by-sequence" sends each sequence to one server, for as long as that is well. Ordered sequences
   * are always sent so. Default "round-robin".
   */
  routing?: "round-robin" | "by-sequence";
  /** Hears once of each server that is left out for being of another cluster. Default: a process warning. */
  onWarning?: (warning: TicketdError) => void;
}

/** An empty one is refused: a variable that was never set must not turn the check off. */
export function clusterIdOf({ clusterId }: ClientOptions): string | undefined {
  const id = clusterId?.trim().toLowerCase();
  if (id === undefined || isToken(id)) return id;
  throw new TicketdError(
    "INVALID_ARGUMENT",
    `clusterId must be the id that \`ticketd status\` shows, or be left out; got ${quote(id)}`,
  );
}

export function routesBySequence(routing = "round-robin"): boolean {
  if (routing === "round-robin" || routing === "by-sequence") return routing === "by-sequence";
  throw new TicketdError(
    "INVALID_ARGUMENT",
    `routing must be "round-robin" or "by-sequence"; got ${quote(routing)}`,
  );
}
