import { quote } from "../client/common/errors.js";
import { DEFAULT_ADDRESS } from "../client/common/limits.js";
import type { Log } from "./core/runtime.js";

/** PEM. With `clientCa`, callers must present a certificate that it signed. */
export interface TlsOptions {
  cert: string | Buffer;
  key: string | Buffer;
  clientCa?: string | Buffer;
}

/** A named caller: an entry of the callers file. */
export interface CallerOptions {
  tokens: readonly string[];
  /** The names that it may use, in which `*` stands for any text. */
  sequences: readonly string[];
  /** Whether it may create and change those sequences. */
  admin?: boolean;
}

/** What a running server can be given anew. */
export interface ReloadOptions {
  /** The URL of every Postgres node. */
  db?: readonly string[];
  /** Callers must send one of these. Two at once allow rotation. */
  tokens?: readonly string[];
  /** Admin changes need one of these. Without any, they work only on a loopback address. */
  adminTokens?: readonly string[];
  /** Callers by name, each held to its sequences. With any, every call needs a token. */
  callers?: Readonly<Record<string, CallerOptions>>;
  /** A renewed certificate is served on new connections, and open ones go on. */
  tls?: TlsOptions;
}

/** Give exactly one of `db`, `dataDir` and `inMemory`. */
export interface ServerOptions extends ReloadOptions {
  /** Keeps one embedded node in this directory. */
  dataDir?: string;
  /** Keeps one embedded node in memory, for tests: every start gives out the same IDs again. */
  inMemory?: boolean;
  /** `HOST:PORT`, or a port on 127.0.0.1. Port 0 takes a free one. Default 127.0.0.1:50051. */
  listen?: string | number;
  /** Where to serve IDs and the unary RPCs over HTTP. Off by default. */
  restListen?: string | number;
  /** Where to serve /metrics, /livez and /readyz. Off by default. */
  httpListen?: string | number;
  /** Take only the worker numbers of this datacenter. */
  datacenter?: number;
  reserveAheadMs?: number;
  maxWaiting?: number;
  maxConnectionAgeMs?: number;
  /** How long `close()` goes on serving while unready, so that load balancers move away first. */
  drainDelayMs?: number;
  /** How long `close()` then waits for calls to finish. */
  drainTimeoutMs?: number;
  /** A pino logger fits. Silent by default. */
  log?: Log;
}

const DAY_MS = 86_400_000;

/** The default, least and most of each number. */
export const LIMITS = {
  reserveAheadMs: { initial: 600_000, min: 1000, max: DAY_MS },
  maxWaiting: { initial: 10_000, min: 1, max: 1_000_000 },
  maxConnectionAgeMs: { initial: 300_000, min: 1000, max: DAY_MS },
  drainDelayMs: { initial: 0, min: 0, max: 300_000 },
  drainTimeoutMs: { initial: 5000, min: 0, max: 300_000 },
  datacenter: { initial: undefined, min: 0, max: 2 ** 30 - 1 },
} as const;

export function numberOption<Name extends keyof typeof LIMITS>(
  options: ServerOptions,
  name: Name,
): number | (typeof LIMITS)[Name]["initial"] {
  const value = options[name];
  const { min, max } = LIMITS[name];
  if (value === undefined) return LIMITS[name].initial;
  if (Number.isInteger(value) && value >= min && value <= max) return value;
  throw new RangeError(`${name} must be a whole number from ${min} to ${max}; got ${value}`);
}

interface TcpAddress {
  readonly host: string;
  readonly port: number;
}

/** Only a proxy takes the path of a Unix socket. */
export type ListenAddress = TcpAddress | { readonly path: string };

/** A bare port means loopback, and `:PORT` every IPv4 interface. */
export function parseListen(listen: string | number = DEFAULT_ADDRESS): TcpAddress {
  const match = /^(?:(?:\[([^\]]+)\]|([^:/\s]*)):)?(\d{1,5})$/.exec(String(listen).trim());
  const port = Number(match?.[3]);
  if (!match || port > 65_535) {
    throw new RangeError(
      "an address to listen on is HOST:PORT with a port up to 65535, such as 127.0.0.1:50051 or " +
        `[::]:50051; got ${quote(String(listen))}`,
    );
  }
  return { host: (match[1] ?? match[2] ?? "127.0.0.1") || "0.0.0.0", port };
}
