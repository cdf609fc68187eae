// The parameters that a database URL may have. Each is honoured or refused by name: one that was
// dropped could send a password in the clear, or `init` to another database.
import { nearest } from "../../client/common/suggest.js";

const ANY = /(?:)/;
const TLS_VERSION = /^TLSv1(\.[123])?$/;
const METHOD = "(none|password|md5|scram-sha-256|gss|sspi|oauth)";

/** What pg reads itself. Any other parameter could pass for an option of its client. */
export const PG_PARAMETERS = [
  ...["host", "port", "user", "password", "options", "client_encoding", "sslnegotiation"],
  ...["application_name", "fallback_application_name"],
  ...["statement_timeout", "lock_timeout", "idle_in_transaction_session_timeout"],
];

/** The others, each with the values that it may have, and those in words. */
const OWN_PARAMETERS: Record<string, [values: RegExp, inWords?: string]> = {
  dbname: [ANY],
  ssl: [ANY],
  sslmode: [ANY],
  sslrootcert: [ANY],
  sslcrl: [ANY],
  sslcert: [ANY],
  sslkey: [ANY],
  sslpassword: [ANY],
  ssl_min_protocol_version: [TLS_VERSION, "such as TLSv1.2"],
  ssl_max_protocol_version: [TLS_VERSION, "such as TLSv1.3"],
  channel_binding: [/^(require|prefer|disable)$/, "require, prefer or disable"],
  require_auth: [
    new RegExp(`^(${METHOD}(,${METHOD})*|!${METHOD}(,!${METHOD})*)$`),
    "a list such as scram-sha-256,md5 or !password,!md5",
  ],
  connect_timeout: [/^\d{1,5}$/, "a number of seconds"],
  keepalives: [/^[01]$/, "0 or 1"],
  keepalives_idle: [/^\d{1,5}$/, "a number of seconds"],
  // With these values they ask for what ticketd does anyway.
  target_session_attrs: [/^(any|read-write|primary)$/, "any, read-write or primary"],
  gssencmode: [/^(disable|prefer)$/, "disable or prefer, as ticketd has no GSSAPI"],
  sslsni: [/^1$/, "1"],
  sslcompression: [/^0$/, "0"],
  uselibpqcompat: [/^true$/, "true"],
  pgbouncer: [/^(true|false)$/, "true or false"],
};

/** psql's variables, which count where the URL is silent. */
const VARIABLES: Record<string, string> = {
  sslmode: "PGSSLMODE",
  sslrootcert: "PGSSLROOTCERT",
  sslcrl: "PGSSLCRL",
  sslcert: "PGSSLCERT",
  sslkey: "PGSSLKEY",
  ssl_min_protocol_version: "PGSSLMINPROTOCOLVERSION",
  channel_binding: "PGCHANNELBINDING",
  require_auth: "PGREQUIREAUTH",
};

const NAMES = [...PG_PARAMETERS, ...Object.keys(OWN_PARAMETERS)];

export class UrlParameters {
  /** Those in the URL itself. The last of a repeated one counts, as in psql. */
  readonly given: ReadonlyMap<string, string>;

  constructor(query: string) {
    const pairs = [...new URLSearchParams(query)];
    for (const [name, value] of pairs) if (!NAMES.includes(name)) throw unknown(name, value);
    this.given = new Map(pairs.filter(([, value]) => value));
    for (const [name, [values, inWords = ""]] of Object.entries(OWN_PARAMETERS)) {
      const value = this.get(name);
      if (value === undefined || values.test(value)) continue;
      const source = this.given.has(name) ? `a database URL's ${name}` : (VARIABLES[name] ?? name);
      throw new Error(`${source} must be ${inWords}`);
    }
  }

  /** From the URL, or else from psql's variable. */
  get(name: string): string | undefined {
    return this.given.get(name) ?? (process.env[VARIABLES[name] ?? ""] || undefined);
  }
}

function unknown(name: string, value: string): Error {
  // It may be the end of a password.
  if (!value || !/^[\w.-]{1,40}$/.test(name)) {
    return new Error(
      'a database URL has a parameter that is not NAME=VALUE. Percent-encode any "&" in a value',
    );
  }
  const meant = nearest(name, NAMES);
  const cure = meant ? `Did you mean ${meant}?` : "Remove it";
  return new Error(
    `a database URL has the parameter ${name}, which ticketd cannot honour. ${cure}`,
  );
}
