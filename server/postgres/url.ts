// What a database URL means: where it leads, and how the link is secured.
import pg from "pg";
import { readText } from "../system/text-file.js";
import { parseUrl } from "./url-syntax.js";

const FILES = { ca: "sslrootcert", cert: "sslcert", key: "sslkey" };

/**
 * Checks a database URL and its certificate files, and returns `host:port/database`, the only form
 * in which one is ever printed.
 */
export function addressOf(url: string): string {
  return addressIn(clientConfigOf(url));
}

/** All that pg needs to connect. The certificate files are read at each call, so it may throw. */
export function clientConfigOf(url: string): pg.ClientConfig {
  const { config, given } = parseUrl(url);
  const check = checkOf(given);
  if (check === "plain") return { ...config, ssl: false };
  const files = Object.entries(FILES).flatMap(([option, name]) => {
    const path = settingOf(given, name);
    const unused = name === FILES.ca && (path === "system" || check === "nothing");
    return path && !unused ? [[option, readText(`a database URL's ${name}`, path)] as const] : [];
  });
  const ssl = {
    ...Object.fromEntries(files),
    ...(check === "nothing" && { rejectUnauthorized: false }),
    ...(check === "authority" && { checkServerIdentity: () => undefined }),
  };
  return { ...config, ssl };
}

/** What to tell the operator, if the link is less safe than its settings suggest. */
export function warningOf(url: string): string | undefined {
  const { config, given } = parseUrl(url);
  const link = `the link to ${addressIn({ ...config, ssl: true })}`;
  if (checkOf(given) === "nothing") {
    return (
      `${link} is encrypted but not verified, so another host could pose as the node. ` +
      "To verify it, use ?sslmode=verify-full&sslrootcert=FILE"
    );
  }
  if (modeOf(given) || !process.env.PGSSLROOTCERT) return undefined;
  return `${link} is not encrypted, although PGSSLROOTCERT is set. Add ?sslmode=verify-full`;
}

/** A client is made only to learn the defaults and variables that pg fills in. */
function addressIn(config: pg.ClientConfig): string {
  const { host, port, database } = new pg.Client(config);
  return `${host.includes(":") ? `[${host}]` : host}:${port}/${database ?? ""}`;
}

/** Where the URL is silent, psql's variable counts. */
function settingOf(given: Map<string, string>, name: string): string | undefined {
  return given.get(name) ?? process.env[`PG${name.toUpperCase()}`];
}

function modeOf(given: Map<string, string>): string | undefined {
  const impliesTls =
    Object.values(FILES).some((name) => given.has(name)) ||
    given.get("sslnegotiation") === "direct";
  const implied = impliesTls ? "verify-full" : given.get("ssl")?.replace(/^(0|false)$/, "disable");
  return (given.get("sslmode") ?? implied ?? process.env.PGSSLMODE)?.trim().toLowerCase();
}

/**
 * What is checked of the server's certificate. As in psql, with two exceptions that are both
 * stricter: no mode falls back to plain text, and a mode that is not known checks everything.
 */
function checkOf(given: Map<string, string>): "plain" | "nothing" | "authority" | "name" {
  const [mode, authority] = [modeOf(given), settingOf(given, FILES.ca)];
  if (!mode || mode === "disable") return "plain";
  // A public authority signs for anyone, so only the name says who the server is.
  if (authority === "system") return "name";
  if (["allow", "prefer", "require"].includes(mode)) return authority ? "authority" : "nothing";
  if (mode === "no-verify") return "nothing";
  return authority && mode === "verify-ca" ? "authority" : "name";
}
