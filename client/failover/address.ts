import { isIPv6 } from "node:net";
import { quote, TicketdError } from "../common/errors.js";

const DEFAULT_PORT = 50051;
const MAX_SERVERS = 256;

export interface Address {
  readonly host: string;
  readonly port: number;
}

export function formatAddress({ host, port }: Address): string {
  return `${isIPv6(host) ? `[${host}]` : host}:${port}`;
}

export function parseServers(servers: readonly string[], field = "servers", min = 1): Address[] {
  const listed = Array.isArray(servers) ? (servers as string[]).map((s) => s.trim()) : [];
  const addresses = listed.filter(Boolean).map(parseAddress);
  if (Array.isArray(servers) && addresses.length >= min && addresses.length <= MAX_SERVERS)
    return addresses;
  throw new TicketdError(
    "INVALID_ARGUMENT",
    `${field} must be an array of ${min} to ${MAX_SERVERS} addresses, such as ["ids-a:50051"]`,
  );
}

function parseAddress(text: string): Address {
  const match = /^(?:\[([\da-f:.]+)\]|([\w.-]+))(?::(\d{1,5}))?\/?$/.exec(text.toLowerCase());
  const [host, port] = [match?.[1] ?? match?.[2], Number(match?.[3] ?? DEFAULT_PORT)];
  if (host && port >= 1 && port <= 65_535) return { host, port };
  throw new TicketdError(
    "INVALID_ARGUMENT",
    "a server is HOST:PORT with no scheme, such as ids-a:50051 or [::1]:50051; got " +
      // A database URL given here by mistake has a password in it.
      (text.includes("@") ? "a URL with credentials" : quote(text)),
  );
}
