// What a database URL means: where it leads, and how the link is secured.
import type { ConnectionOptions, SecureVersion } from "node:tls";
import pg from "pg";
import { readText } from "../system/text-file.js";
import type { ConnectionConfig } from "./connection.js";
import type { UrlParameters } from "./url-parameters.js";
import { parseUrl } from "./url-syntax.js";

/** What is checked of the server's certificate: its authority, or also its name. */
type Check = "nothing" | "authority" | "name";

/**
 * Checks a database URL and its certificate files, and returns `host:port/database`, the only form
 * in which one is ever printed.
 */
export function addressOf(url: string): string {
  return addressIn(clientConfigOf(url));
}

/** All that pg needs to connect. The certificate files are read at each call, so it may throw. */
export function clientConfigOf(url: string): ConnectionConfig {
  const { config, parameters } = parseUrl(url);
  const check = checkOf(parameters);
  const binding = parameters.get("channel_binding");
  const methods = parameters.get("require_auth")?.split(",");
  const msOf = (name: string) => Number(parameters.get(name) ?? 0) * 1000 || undefined;
  const keepAliveInitialDelayMillis = msOf("keepalives_idle");
  const keepAlive = parameters.get("keepalives") ?? (keepAliveInitialDelayMillis && "1");
  return {
    ...config,
    ssl: check ? tlsOptionsOf(check, parameters) : false,
    connectionTimeoutMillis: msOf("connect_timeout"),
    ...(keepAlive === "1" && { keepAlive: true, keepAliveInitialDelayMillis }),
    ...(check && binding && { enableChannelBinding: binding !== "disable" }),
    ...((methods ?? binding) && { login: { methods, boundToChannel: binding === "require" } }),
  };
}

/** What to tell the operator, if the link is less safe than its settings suggest. */
export function warningOf(url: string): string | undefined {
  const { config, parameters } = parseUrl(url);
  const link = `the link to ${addressIn({ ...config, ssl: true })}`;
  if (checkOf(parameters) === "nothing" && parameters.get("channel_binding") !== "require") {
    return (
      `${link} is encrypted but not verified, so another host could pose as the node. ` +
      "To verify it, use ?sslmode=verify-full&sslrootcert=FILE"
    );
  }
  if (modeOf(parameters) || !process.env.PGSSLROOTCERT) return undefined;
  return `${link} is not encrypted, although PGSSLROOTCERT is set. Add ?sslmode=verify-full`;
}

/** A client is made only to learn the defaults and variables that pg fills in. */
function addressIn(config: pg.ClientConfig): string {
  const { host, port, database } = new pg.Client(config);
  return `${host.includes(":") ? `[${host}]` : host}:${port}/${database ?? ""}`;
}

function modeOf(parameters: UrlParameters): string | undefined {
  const { given } = parameters;
  const impliesTls =
    ["sslrootcert", "sslcrl", "sslcert", "sslkey"].some((name) => given.has(name)) ||
    given.get("sslnegotiation") === "direct";
  const implied = impliesTls ? "verify-full" : given.get("ssl")?.replace(/^(0|false)$/, "disable");
  const mode = given.get("sslmode") ?? implied ?? parameters.get("sslmode");
  const bound = parameters.get("channel_binding") === "require";
  return mode?.trim().toLowerCase() ?? (bound ? "require" : undefined);
}

/**
 * Undefined for plain text. As in psql, with two exceptions that are both stricter: no mode falls
 * back to plain text, and a mode that is not known checks everything.
 */
function checkOf(parameters: UrlParameters): Check | undefined {
  const [mode, authority] = [modeOf(parameters), parameters.get("sslrootcert")];
  if (!mode || mode === "disable") return undefined;
  // A public authority signs for anyone, so only the name says who the server is.
  if (authority === "system") return "name";
  if (["allow", "prefer", "require"].includes(mode)) return authority ? "authority" : "nothing";
  if (mode === "no-verify") return "nothing";
  return authority && mode === "verify-ca" ? "authority" : "name";
}

function tlsOptionsOf(check: Check, parameters: UrlParameters): ConnectionOptions {
  const read = (name: string) => {
    const path = parameters.get(name);
    return path ? readText(`a database URL's ${name}`, path) : undefined;
  };
  if (check === "nothing" && parameters.get("sslcrl")) {
    throw new Error(
      "a database URL's sslcrl needs a link that is verified. Use sslmode=verify-full",
    );
  }
  const ownAuthority = check !== "nothing" && parameters.get("sslrootcert") !== "system";
  return {
    ca: ownAuthority ? read("sslrootcert") : undefined,
    // Node reads only the first list of each text.
    crl: read("sslcrl")?.split(/(?<=-----END X509 CRL-----)(?=[^]*-----BEGIN)/),
    cert: read("sslcert"),
    key: read("sslkey"),
    passphrase: parameters.get("sslpassword"),
    minVersion: parameters.get("ssl_min_protocol_version") as SecureVersion | undefined,
    maxVersion: parameters.get("ssl_max_protocol_version") as SecureVersion | undefined,
    ...(check === "nothing" && { rejectUnauthorized: false }),
    ...(check === "authority" && { checkServerIdentity: () => undefined }),
  };
}
