// Takes a database URL apart, without reading a file or loading pg. No message repeats any of the
// URL: in a malformed one, any part may be the password.
import type pg from "pg";
import { parseIntoClientConfig } from "pg-connection-string";
import { PG_PARAMETERS, UrlParameters } from "./url-parameters.js";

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

/**
 * The parser is not shown the TLS parameters. It would take an empty file for "any public authority",
 * and knows neither `sslrootcert=system` nor psql's variables.
 */
export function parseUrl(url: string): { config: pg.ClientConfig; parameters: UrlParameters } {
  const [, mistake] = MISTAKES.find(([pattern]) => pattern.test(url)) ?? [];
  if (mistake) throw new Error(`a database URL ${mistake}`);
  const [, base = "", query = ""] = /^([^?#]*)\??([^#]*)/.exec(url) ?? [];
  const kept = query.split("&").filter((pair) => PG_PARAMETERS.includes(pair.replace(/=.*/s, "")));
  let config: pg.ClientConfig;
  try {
    config = parseIntoClientConfig(`${base}?${kept.join("&")}`);
  } catch {
    throw new Error(`a database URL cannot be read: it must have the form ${FORM}`);
  }
  const parameters = new UrlParameters(query);
  config.database = parameters.get("dbname") ?? config.database;
  if (!STRAY_PARAMETER.test([config.host, config.database, config.user].join("/"))) {
    return { config, parameters };
  }
  throw new Error(
    'a database URL has a parameter inside a name. Put "?" before the first parameter, and "&" ' +
      "before each other one",
  );
}
