import { isIP } from "node:net";
import * as v from "valibot";
import type { TicketdError } from "./common/errors.js";
import { isToken } from "./common/limits.js";
import { checkOptions, errorListener, optionsOf, waitFrom } from "./common/option-checks.js";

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
  /** Used only while none of `servers` can serve, such as those of another region. */
  fallbackServers?: readonly string[];
  token?: string;
  tls?: boolean | TlsOptions;
  /** The longest a call takes, failover included, unless it says otherwise. Default 5,000. */
  timeoutMs?: number;
  /** How long a server may be silent before another is asked too. Default 100. */
  hedgeAfterMs?: number;
  /** The only cluster to take IDs from, as `ticketd status` shows it. Default: the servers' own. */
  clusterId?: string;
  /** For tests: follows servers that come back as another cluster, whose IDs repeat the first one's. */
  followCluster?: boolean;
  /**
   * "by-sequence" sends each sequence to one server, for as long as that is well. Ordered sequences
   * are always sent so. Default "round-robin".
   */
  routing?: "round-robin" | "by-sequence";
  /** Hears once of each server that is left out for being of another cluster. Default: a process warning. */
  onWarning?: (warning: TicketdError) => void;
}

const warn = ({ message, reason }: TicketdError) =>
  process.emitWarning(message, { type: "TicketdWarning", code: reason });

const lowerCase = (isValid: (text: string) => boolean, rule: string) =>
  v.message(
    v.pipe(v.string(), v.trim(), v.toLowerCase(), v.check(isValid)),
    ({ received }) => `${rule}; got ${received}`,
  );

const pem = v.custom<string | Buffer>(
  (input) => typeof input === "string" || ArrayBuffer.isView(input) || Array.isArray(input),
  "must be PEM, as a string or a Buffer",
);

const addresses = v.message(v.array(v.string()), 'must be an array such as ["ids-a:50051"]');

const TLS = optionsOf({
  ca: v.optional(
    v.pipe(
      pem,
      // Node takes an empty `ca` for none, and would trust its own authorities in its place.
      v.check(
        (ca) => ca.toString().trim() !== "",
        "is empty. Give the authority's certificate as PEM, or leave ca out to trust Node's own",
      ),
    ),
  ),
  cert: v.optional(pem),
  key: v.optional(pem),
  servername: v.optional(
    lowerCase(
      (name) => isIP(name) > 0 || /^[\w.-]{1,253}$/.test(name),
      "is a host name with no scheme or port, such as ids.example.com",
    ),
  ),
});

const CLIENT = optionsOf({
  servers: addresses,
  fallbackServers: v.optional(addresses),
  // Checked here, because grpc-js would quote a bad value in its error.
  token: v.optional(
    v.message(
      v.pipe(v.string(), v.trim(), v.check(isToken)),
      "must be 1 to 1024 printable ASCII characters, without spaces",
    ),
  ),
  tls: v.nullish(
    v.lazy((input) => (typeof input === "boolean" ? v.boolean() : TLS)),
    false,
  ),
  timeoutMs: v.nullish(waitFrom(1), 5000),
  hedgeAfterMs: v.nullish(waitFrom(1), 100),
  // An empty one is refused: a variable that was never set must not turn the check off.
  clusterId: v.optional(
    lowerCase(isToken, "must be the id that `ticketd status` shows, or be left out"),
  ),
  followCluster: v.optional(v.boolean("must be true or false")),
  routing: v.optional(
    v.picklist(
      ["round-robin", "by-sequence"],
      ({ received }) => `must be "round-robin" or "by-sequence"; got ${received}`,
    ),
  ),
  onWarning: v.optional(errorListener, () => warn),
} satisfies Record<keyof ClientOptions, v.GenericSchema>);

/** The options, tidied and with their defaults. */
export type Settings = v.InferOutput<typeof CLIENT>;

export const settingsOf = (options: ClientOptions) => checkOptions(CLIENT, options);
