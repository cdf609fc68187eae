import * as v from "valibot";
import { quote } from "../client/common/errors.js";
import { DEFAULT_ADDRESS } from "../client/common/limits.js";
import { checkOptions, numberFrom, optionsOf } from "../client/common/option-checks.js";
import { CREDENTIALS } from "./api/credentials.js";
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
  /** The most IDs and gapless numbers that it gets from each server in a second. Default: no limit. */
  idsPerSecond?: number;
}

/** What a running server can be given anew. */
export interface ReloadOptions {
  /** The URL of every Postgres node. */
  db?: readonly string[];
  /** Callers must send one of these. Two at once allow rotation. */
  tokens?: readonly string[];
  /** Admin changes need one of these. Only the embedded node, on loopback and with no tokens, does without. */
  adminTokens?: readonly string[];
  /** Callers by name, each held to its sequences. With any, every call needs a token. */
  callers?: Readonly<Record<string, CallerOptions>>;
  /** A renewed certificate is served on new connections, and open ones go on. */
  tls?: TlsOptions;
}

/** Give exactly one of `db`, `dataDir` and `inMemory`. */
export interface ServerOptions extends ReloadOptions, Partial<Numbers> {
  /** Keeps one embedded node in this directory. */
  dataDir?: string;
  /** What a `dataDir` that was copied is: moved whole ("resume"), or perhaps old ("recover"). */
  copied?: "resume" | "recover";
  /** Keeps one embedded node in memory, for tests: every start gives out the same IDs again. */
  inMemory?: boolean;
  /** `HOST:PORT`, or a port on 127.0.0.1. Port 0 takes a free one. Default 127.0.0.1:50051. */
  listen?: string | number;
  /** Where to serve IDs and the unary RPCs over HTTP. Off by default. */
  restListen?: string | number;
  /** Where to serve /metrics, /livez and /readyz. Off by default. */
  httpListen?: string | number;
  /** A pino logger fits. Silent by default. */
  log?: Log;
}

const DAY_MS = 86_400_000;

/** The settings that are numbers. The command line makes a flag of each, and a duration of each in Ms. */
export const LIMITS = {
  reserveAheadMs: { initial: 600_000, min: 1000, max: DAY_MS, help: "the most to hold in reserve" },
  maxWaiting: { initial: 10_000, min: 1, max: 1_000_000, help: "the most requests that may wait" },
  maxConnectionAgeMs: {
    initial: 300_000,
    min: 1000,
    max: DAY_MS,
    help: "when callers must reconnect",
  },
  drainDelayMs: {
    initial: 0,
    min: 0,
    max: 300_000,
    help: "how long to serve on, unready, after SIGTERM",
  },
  drainTimeoutMs: {
    initial: 5000,
    min: 0,
    max: 300_000,
    help: "how long calls have to finish when it stops",
  },
  datacenter: {
    initial: undefined,
    min: 0,
    max: 2 ** 30 - 1,
    help: "take only this datacenter's worker numbers",
  },
} as const;

type Numbers = {
  -readonly [Name in keyof typeof LIMITS]: number | (typeof LIMITS)[Name]["initial"];
};

const NUMBERS = Object.fromEntries(
  Object.entries(LIMITS).map(([name, { initial, min, max }]) => [
    name,
    v.optional(v.pipe(numberFrom(min, max), v.integer("must be a whole number")), initial),
  ]),
);
const address = v.optional(v.union([v.string(), v.number()], "must be HOST:PORT, or a port"));

const RELOADABLE = {
  ...CREDENTIALS,
  db: v.optional(v.message(v.array(v.string()), "must be an array of URLs")),
  // Its files are checked by loading them.
  tls: v.optional(optionsOf({ cert: v.any(), key: v.any(), clientCa: v.optional(v.any()) })),
};

const SERVER = optionsOf({
  ...RELOADABLE,
  ...NUMBERS,
  dataDir: v.optional(v.string("must be a path")),
  copied: v.optional(v.picklist(["resume", "recover"], 'must be "resume" or "recover"')),
  inMemory: v.optional(v.boolean("must be true or false")),
  listen: address,
  restListen: address,
  httpListen: address,
  log: v.optional(v.any()),
});

/** A copy of the options, with every default. */
export function settingsOf(options: ServerOptions): ServerOptions & Numbers {
  const settings = checkOptions(SERVER, options) as ServerOptions & Numbers;
  if (settings.copied && !settings.dataDir) throw new TypeError("copied is only for a dataDir");
  // No default: with a misspelt variable, every replica would give out the same IDs from memory.
  if ([settings.db, settings.dataDir, settings.inMemory].filter(Boolean).length === 1)
    return settings;
  throw new TypeError("startServer needs exactly one of db: [URL...], dataDir, and inMemory: true");
}

/** What `reload` was given, checked. It may repeat the other options that the server started with. */
export function changesOf(given: ReloadOptions, started: object = {}): ReloadOptions {
  const changes = Object.entries(given).filter(([name, value]) => {
    if (name in RELOADABLE || !(name in SERVER.entries)) return true;
    if (value === undefined || value === Reflect.get(started, name)) return false;
    throw new TypeError(`changing ${name} takes a restart`);
  });
  return checkOptions(optionsOf(RELOADABLE), Object.fromEntries(changes));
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
