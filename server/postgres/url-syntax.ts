// Takes a database URL apart, without reading a file or loading pg. No message repeats any of the
// URL: in a malformed one, any part may be the password.
import type pg from "pg";
import { parseIntoClientConfig } from "pg-connection-string";

const FORM = "postgres://USER:PASSWORD@HOST:5432/DATABASE";

/** Mistakes that the parser would read as something else, and what to say of each. */
const MISTAKES: [RegExp, string][] = [
  [/^(?!postgres(ql)?:\/\/)/i, `has the form ${FORM}`],
  [/.postgres(ql)?:\/\//i, "has a second URL inside it. Separate URLs with white space"],
  [
    /^[^/]*\/\/[^/?#]*[/?#].*@/,
    'has an "@" after its host. Percent-encode any "/", "?", "#" or "@" in the password',
  ],
  [/^[^/]*\/\/(.*@)?[^/@]*,[^@]*$/, "names one host. Give each node a URL of its own"],
];

/** A parameter that lacks its "?" or "&", and so has become part of a name that is printed. */
const STRAY_PARAMETER = /[&;?,\s]\w+=|password=/i;

/** Any other parameter of a URL could pass for an option of pg's client or pool. */
const PG_PARAMETERS = new Set([
  ...["host", "port", "user", "password", "options", "client_encoding", "sslnegotiation"],
  ...["application_name", "fallback_application_name"],
  ...["statement_timeout", "lock_timeout", "idle_in_transaction_session_timeout"],
]);

/**
 * The parser is not shown the TLS parameters. It would take an empty file for "any public authority",
 * and knows neither `sslrootcert=system` nor psql's variables.
 */
export function parseUrl(url: string): { config: pg.ClientConfig; given: Map<string, string> } {
  const [, mistake] = MISTAKES.find(([pattern]) => pattern.test(url)) ?? [];
  if (mistake) throw new Error(`a database URL ${mistake}`);
  const [, base = "", query = ""] = /^([^?#]*)\??([^#]*)/.exec(url) ?? [];
  // The last of a repeated parameter counts, as in psql.
  const given = new Map([...new URLSearchParams(query)].filter(([, value]) => value));
  const kept = query.split("&").filter((pair) => PG_PARAMETERS.has(pair.replace(/=.*/s, "")));
  let config: pg.ClientConfig;
  try {
    config = parseIntoClientConfig(`${base}?${kept.join("&")}`);
  } catch {
    throw new Error(`a database URL cannot be read: it must have the form ${FORM}`);
  }
  if (!STRAY_PARAMETER.test([config.host, config.database, config.user].join("/"))) {
    return { config, given };
  }
  throw new Error(
    'a database URL has a parameter inside a name. Put "?" before the first parameter, and "&" ' +
      "before each other one",
  );
}
