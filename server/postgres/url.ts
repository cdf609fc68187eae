// What a database URL means: where it leads, and how the link is secured.
import type { ConnectionOptions } from "node:tls";
import pg from "pg";
import { readText } from "../system/text-file.js";
import { configWithoutTls, parametersOf } from "./url-syntax.js";

/** pg's own `ssl` parameter, as an `sslmode`. */
const SSL_AS_MODE = new Map([
  ["0", "disable"],
  ["false", "disable"],
]);

/** The modes in which psql verifies a certificate only if it is given an authority. */
const LENIENT_MODES = ["allow", "prefer", "require"];

interface Tls {
  /** What is checked of the server's certificate: its authority, or also its name. */
  verify: "nothing" | "authority" | "name";
  files: { sslrootcert?: string; sslcert?: string; sslkey?: string };
}

/**
 * Checks a database URL and its certificate files, and returns `host:port/database`, the only form
 * in which one is ever printed.
 */
export function addressOf(url: string): string {
  return addressIn(clientConfigOf(url));
}

/** All that pg needs to connect. The certificate files are read at each call, so it may throw. */
export function clientConfigOf(url: string): pg.ClientConfig {
  const config = configWithoutTls(url);
  const tls = tlsOf(url);
  return { ...config, ssl: tls ? tlsOptionsOf(tls) : false };
}

/** What to tell the operator, if the link is less safe than its settings suggest. */
export function warningOf(url: string): string | undefined {
  const link = `the link to ${addressIn({ ...configWithoutTls(url), ssl: true })}`;
  const tls = tlsOf(url);
  if (tls?.verify === "nothing") {
    return (
      `${link} is encrypted but not verified, so another host could pose as the node. ` +
      "To verify it, use ?sslmode=verify-full&sslrootcert=FILE"
    );
  }
  if (!tls && process.env.PGSSLROOTCERT && !modeOf(parametersOf(url))) {
    return `${link} is not encrypted, although PGSSLROOTCERT is set. Add ?sslmode=verify-full`;
  }
  return undefined;
}

/** A client is made only to learn the defaults and variables that pg fills in. */
function addressIn(config: pg.ClientConfig): string {
  const { host, port, database } = new pg.Client(config);
  return `${host.includes(":") ? `[${host}]` : host}:${port}/${database ?? ""}`;
}

function modeOf(parameters: Map<string, string>): string | undefined {
  const ssl = parameters.get("ssl");
  const impliesTls =
    ["sslrootcert", "sslcert", "sslkey"].some((name) => parameters.has(name)) ||
    parameters.get("sslnegotiation") === "direct";
  const mode =
    parameters.get("sslmode") ??
    (impliesTls ? "verify-full" : undefined) ??
    (ssl && (SSL_AS_MODE.get(ssl) ?? ssl)) ??
    process.env.PGSSLMODE;
  return mode?.trim().toLowerCase();
}

/**
 * As in psql, with two exceptions that are both stricter. No mode falls back to plain text, since
 * pg cannot. A mode that is not known verifies everything.
 */
function tlsOf(url: string): Tls | undefined {
  const parameters = parametersOf(url);
  const mode = modeOf(parameters);
  if (!mode || mode === "disable") return undefined;
  const file = (name: string) => parameters.get(name) ?? process.env[`PG${name.toUpperCase()}`];
  const authority = file("sslrootcert");
  const files = { sslcert: file("sslcert"), sslkey: file("sslkey") };
  // A public authority signs for anyone, so only the name says who the server is.
  if (authority === "system") return { verify: "name", files };
  const lenient = LENIENT_MODES.includes(mode);
  if (mode === "no-verify" || (lenient && !authority)) return { verify: "nothing", files };
  const verify = authority && (lenient || mode === "verify-ca") ? "authority" : "name";
  return { verify, files: { ...files, sslrootcert: authority } };
}

function tlsOptionsOf({ verify, files }: Tls): ConnectionOptions {
  const read = (name: keyof Tls["files"]) => {
    const path = files[name];
    return path ? readText(`a database URL's ${name}`, path) : undefined;
  };
  return {
    ca: read("sslrootcert"),
    cert: read("sslcert"),
    key: read("sslkey"),
    ...(verify === "nothing" && { rejectUnauthorized: false }),
    ...(verify === "authority" && { checkServerIdentity: () => undefined }),
  };
}
