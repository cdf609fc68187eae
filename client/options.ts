import { checkServerIdentity, createSecureContext, type SecureContext } from "node:tls";
import { type ChannelCredentials, credentials, Metadata } from "@grpc/grpc-js";
import { messageOf, TicketdError } from "./common/errors.js";
import { isToken } from "./common/limits.js";

/** PEM text, not file names. */
export interface TlsOptions {
  /** Who signed the servers' certificates. Default: Node's own authorities. */
  ca?: string | Buffer;
  /** With `key`, for servers that ask for a client certificate. */
  cert?: string | Buffer;
  key?: string | Buffer;
  /** The name that the servers' certificates must have. Default: each server's host. */
  servername?: string;
}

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

/** What every channel and call of one client carries. */
export interface Access {
  /** With TLS, they accept only a certificate for this name or address. */
  credentialsFor(host: string): ChannelCredentials;
  readonly metadata: Metadata;
}

/** The longest that Node's timers hold. */
const MAX_TIMER_MS = 2 ** 31 - 1;

export function checkRange(name: string, value: number, min: number, max = MAX_TIMER_MS): number {
  if (typeof value === "number" && value >= min && value <= max) return value;
  throw new TicketdError("INVALID_ARGUMENT", `${name} must be from ${min} to ${max}; got ${value}`);
}

export function accessOf({ token, tls }: ClientOptions): Access {
  const metadata = new Metadata();
  if (token !== undefined) {
    // Checked here, because grpc-js would quote a bad value in its error.
    if (!isToken(token.trim())) {
      throw new TicketdError(
        "INVALID_ARGUMENT",
        "token must be 1 to 1024 printable ASCII characters, without spaces",
      );
    }
    metadata.set("authorization", `Bearer ${token.trim()}`);
  }
  if (!tls) return { metadata, credentialsFor: () => credentials.createInsecure() };
  const context = secureContextOf(tls === true ? {} : tls);
  return {
    metadata,
    credentialsFor: (host) =>
      credentials.createFromSecureContext(context, {
        checkServerIdentity: (_, certificate) => checkServerIdentity(host, certificate),
      }),
  };
}

function secureContextOf({ ca, cert, key }: TlsOptions): SecureContext {
  try {
    if (!cert !== !key) throw new Error("cert and key go together");
    // As `ca`, text that is not a certificate would be ignored without a word.
    if (ca !== undefined) createSecureContext({ cert: ca });
    return createSecureContext({ ca, cert, key });
  } catch (cause) {
    throw new TicketdError(
      "INVALID_ARGUMENT",
      `the TLS settings cannot be used (${messageOf(cause)}). Each must be PEM, and the key must ` +
        "be the certificate's",
      { cause },
    );
  }
}
