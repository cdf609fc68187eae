// What `dev` and `serve` share: their flags, the log and the signals.
import { once } from "node:events";
import { setFlagsFromString } from "node:v8";
import type { Command } from "commander";
import { messageOf } from "../../client/common/errors.js";
import { DEFAULT_ADDRESS } from "../../client/common/limits.js";
import { LIMITS, type ReloadOptions, type ServerOptions } from "../options.js";
import { closeLog, LOG_LEVELS, openLog } from "./log.js";
import { listSetting, setting, UsageError } from "./usage.js";
import { duration, formatDuration, oneOf, readFile, readList, wholeNumber } from "./values.js";

export interface ServerFlags {
  listen: string;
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
    setting("--http-listen <address>", "where to serve /metrics, /livez and /readyz"),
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
    setting("--log-level <level>", "debug, info, warn, error or silent")
      .argParser(oneOf(...LOG_LEVELS))
      .default("info"),
    listSetting("--token <token>", "callers must send it; give two to rotate"),
    setting("--token-file <file>", "the same, one a line"),
    listSetting("--admin-token <token>", "admin changes must send it; give two to rotate"),
    setting("--admin-token-file <file>", "the same, one a line"),
    setting("--tls-cert <file>", "serve TLS with this certificate"),
    setting("--tls-key <file>", "its key"),
    setting("--tls-client-ca <file>", "require client certificates signed by this authority"),
  ];
  for (const option of options) command.addOption(option);
  return command;
}

/** An empty token is refused: it comes from an unset variable, and would leave the server open. */
function tokensOf(flag: string, given: string[] | undefined, file: string | undefined): string[] {
  if (given?.length === 0) throw new UsageError(`${flag} is empty. Give a token, or leave it out`);
  return [...(given ?? []), ...(file === undefined ? [] : readList(`${flag}-file`, file))];
}

function tlsOf({ tlsCert, tlsKey, tlsClientCa }: ServerFlags): ServerOptions["tls"] {
  if ((tlsCert ?? tlsKey ?? tlsClientCa) === undefined) return undefined;
  if (!tlsCert || !tlsKey) throw new UsageError("TLS needs both --tls-cert and --tls-key");
  return {
    cert: readFile("--tls-cert", tlsCert),
    key: readFile("--tls-key", tlsKey),
    clientCa: tlsClientCa === undefined ? undefined : readFile("--tls-client-ca", tlsClientCa),
  };
}

/** Serves until SIGTERM or SIGINT. `storage` and the token files are read again on SIGHUP. */
export async function runServer(
  flags: ServerFlags,
  storage: () => Pick<ServerOptions, "db" | "dataDir">,
  onListening?: (address: string) => void,
): Promise<void> {
  const reloadable = (): ReloadOptions => ({
    ...storage(),
    tokens: tokensOf("--token", flags.token, flags.tokenFile),
    adminTokens: tokensOf("--admin-token", flags.adminToken, flags.adminTokenFile),
  });
  const options = { ...reloadable(), tls: tlsOf(flags) };
  const [log, { startServer }] = await Promise.all([
    openLog(flags.logLevel),
    import("../index.js"),
  ]);
  const starting = startServer({
    ...options,
    listen: flags.listen,
    httpListen: flags.httpListen || undefined,
    datacenter: flags.datacenter,
    reserveAheadMs: flags.reserveAhead,
    maxWaiting: flags.maxWaiting,
    maxConnectionAgeMs: flags.maxConnectionAge,
    drainDelayMs: flags.drainDelay,
    drainTimeoutMs: flags.drainTimeout,
    log,
  });
  process.on("SIGHUP", () => {
    starting
      .then((server) => server.reload(reloadable()))
      .then(
        () => log.info("reloaded"),
        (error: unknown) => log.error(`not reloaded: ${messageOf(error)}`),
      );
  });
  const server = await starting;
  // A server's live heap is 15 to 35 MB. Left to itself on a large machine, V8 lets garbage take the
  // process past 250 MB, or 350 on Node 24. Tighter limits than these halve the rate of large batches.
  setFlagsFromString("--heap-growing-percent=150 --semi-space-growth-factor=1");
  // Listeners stay, since npm passes on a Ctrl-C that the terminal has sent already.
  const signals = ["SIGTERM", "SIGINT"].map((name) =>
    once(
      process.on(name, () => name),
      name,
    ),
  );
  log.info({ address: server.address, httpAddress: server.httpAddress }, "listening");
  onListening?.(server.address);
  await Promise.race(signals);
  log.info("draining");
  await server.close();
  log.info("stopped");
  closeLog();
}
