// What `dev` and `serve` share: their flags, and the files that those name.
import type { Command } from "commander";
import { DEFAULT_ADDRESS } from "../../../client/common/limits.js";
import type { RunningServer } from "../../index.js";
import { LIMITS, type ReloadOptions, type ServerOptions } from "../../options.js";
import { logLevelSetting, openLog } from "./log.js";
import { runUntilStopped } from "./signals.js";
import { readText } from "../input/text-file.js";
import { tokensOf } from "../input/tokens.js";
import { listSetting, setting, UsageError } from "../input/usage.js";
import { duration, formatDuration, wholeNumber } from "../input/values.js";

export interface ServerFlags {
  listen: string;
  restListen?: string;
  httpListen?: string;
  datacenter?: number;
  reserveAhead: number;
  maxWaiting: number;
  maxConnectionAge: number;
  drainDelay: number;
  drainTimeout: number;
  logLevel: string;
  token?: string[];
  tokenFile?: string;
  adminToken?: string[];
  adminTokenFile?: string;
  callersFile?: string;
  tlsCert?: string;
  tlsKey?: string;
  tlsClientCa?: string;
}

export function withServerFlags(command: Command): Command {
  const time = (flag: string, help: string, limit: { initial: number; min: number; max: number }) =>
    setting(`${flag} <duration>`, help)
      .argParser(duration(limit))
      .default(limit.initial, formatDuration(limit.initial));
  const options = [
    setting("--listen <address>", "where to serve gRPC").default(DEFAULT_ADDRESS),
    setting("--rest-listen <address>", "where to serve IDs and the API over HTTP"),
    setting("--http-listen <address>", "where to serve the status page, metrics and probes"),
    setting("--datacenter <number>", "take only this datacenter's worker numbers").argParser(
      wholeNumber(LIMITS.datacenter),
    ),
    time("--reserve-ahead", "the most to hold in reserve", LIMITS.reserveAheadMs),
    setting("--max-waiting <count>", "the most requests that may wait")
      .argParser(wholeNumber(LIMITS.maxWaiting))
      .default(LIMITS.maxWaiting.initial),
    time("--max-connection-age", "when callers must reconnect", LIMITS.maxConnectionAgeMs),
    time("--drain-delay", "how long to serve on, unready, after SIGTERM", LIMITS.drainDelayMs),
    time("--drain-timeout", "how long calls then have to finish", LIMITS.drainTimeoutMs),
    logLevelSetting(),
    listSetting("--token <token>", "callers must send it; give two to rotate"),
    setting("--token-file <file>", "the same, one a line"),
    listSetting("--admin-token <token>", "admin changes must send it; give two to rotate"),
    setting("--admin-token-file <file>", "the same, one a line"),
    setting("--callers-file <file>", "named callers, each with its tokens and sequences, in YAML"),
    setting("--tls-cert <file>", "serve TLS with this certificate"),
    setting("--tls-key <file>", "its key"),
    setting("--tls-client-ca <file>", "require client certificates signed by this authority"),
  ];
  for (const option of options) command.addOption(option);
  return command;
}

function tlsOf({ tlsCert, tlsKey, tlsClientCa }: ServerFlags): ServerOptions["tls"] {
  if ((tlsCert ?? tlsKey ?? tlsClientCa) === undefined) return undefined;
  if (!tlsCert || !tlsKey) throw new UsageError("TLS needs both --tls-cert and --tls-key");
  return {
    cert: readText("--tls-cert", tlsCert),
    key: readText("--tls-key", tlsKey),
    clientCa: tlsClientCa === undefined ? undefined : readText("--tls-client-ca", tlsClientCa),
  };
}

interface ServerKind {
  /** Asked again on SIGHUP. */
  storage(): Pick<ServerOptions, "db" | "dataDir">;
  /** On a terminal, it writes for people and ends when that terminal is closed. */
  readonly interactive?: boolean;
  onListening?(server: RunningServer): void;
}

/** Serves until SIGTERM or SIGINT. Every file that the flags name is read again on SIGHUP. */
export async function runServer(flags: ServerFlags, kind: ServerKind): Promise<void> {
  const forPeople = kind.interactive && process.stderr.isTTY;
  const log = await openLog(flags.logLevel, { forPeople });
  const warn = (message: string) => log.warn(message);
  // Loaded here, so that other commands start without it.
  const { readCallers } = await import("../input/callers-file.js");
  const readFiles = (): ReloadOptions => ({
    ...kind.storage(),
    tokens: tokensOf("--token", flags.token, flags.tokenFile, warn),
    adminTokens: tokensOf("--admin-token", flags.adminToken, flags.adminTokenFile, warn),
    callers: flags.callersFile === undefined ? undefined : readCallers(flags.callersFile, warn),
    tls: tlsOf(flags),
  });
  const options: ServerOptions = {
    ...readFiles(),
    listen: flags.listen,
    restListen: flags.restListen || undefined,
    httpListen: flags.httpListen || undefined,
    datacenter: flags.datacenter,
    reserveAheadMs: flags.reserveAhead,
    maxWaiting: flags.maxWaiting,
    maxConnectionAgeMs: flags.maxConnectionAge,
    drainDelayMs: flags.drainDelay,
    drainTimeoutMs: flags.drainTimeout,
    log,
  };
  const { startReviewed } = await import("../../start-server.js");
  await runUntilStopped(log, {
    start: () => startReviewed(options),
    announce(server) {
      const { address, restAddress, httpAddress } = server;
      log.info({ address, restAddress, httpAddress }, "listening");
      kind.onListening?.(server);
    },
    reload: (server) => server.reload(readFiles()),
    endsWithTerminal: kind.interactive,
  });
}
