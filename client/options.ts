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
}
