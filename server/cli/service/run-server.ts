// What `dev` and `serve` share: their flags, and the files that those name.
import type { Command } from "commander";
import { DEFAULT_ADDRESS } from "../../../client/common/limits.js";
import type { Admin } from "../../../client/index.js";
import { fileFlag } from "../../api/cures.js";
import type { Log, RunningServer } from "../../index.js";
import { LIMITS, type ReloadOptions, type ServerOptions } from "../../options.js";
import { openLog } from "../../system/log.js";
import { runUntilStopped } from "./signals.js";
import { say } from "../output/output.js";
import { logLevelSetting, type NumberName, numberSetting } from "../input/settings.js";
import { readText } from "../input/text-file.js";
import { tokensOf } from "../input/tokens.js";
import { listSetting, setting, UsageError } from "../input/usage.js";

const NUMBERS = Object.keys(LIMITS) as NumberName[];

export interface ServerFlags extends Record<string, unknown> {
  listen: string;
  restListen?: string;
  httpListen?: string;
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
  const options = [
    setting("--listen <address>", "where to serve gRPC").default(DEFAULT_ADDRESS),
    setting("--rest-listen <address>", "where to serve IDs and the API over HTTP"),
    setting("--http-listen <address>", "where to serve the status page, metrics and probes"),
    ...NUMBERS.map(numberSetting),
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
  storage(): Pick<ServerOptions, "db" | "dataDir" | "inMemory" | "copied">;
  /** The flags by which a command reaches its nodes. */
  readonly nodeFlags?: readonly string[];
  /** On a terminal, it writes for people and ends when that terminal is closed. */
  readonly interactive?: boolean;
  /** Runs before the server listens. */
  readonly prepare?: (admin: Admin, log: Log) => Promise<void>;
  /** Commands by which to try the server. */
  samples?(server: RunningServer): string[];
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
    ...Object.fromEntries(
      NUMBERS.map((name) => [name, flags[numberSetting(name).attributeName()]]),
    ),
    log,
  };
  const { prepare, nodeFlags: nodes } = kind;
  const { adminTokenFile } = flags;
  const cureFlags = {
    nodes,
    servers: adminTokenFile ? fileFlag("--token-file", adminTokenFile) : undefined,
  };
  const { startReviewed } = await import("../../start-server.js");
  await runUntilStopped(log, {
    start: () =>
      startReviewed(options, { prepare: prepare && ((admin) => prepare(admin, log)), cureFlags }),
    announce(server) {
      const { address, restAddress, httpAddress } = server;
      const samples = kind.samples?.(server);
      log.info({ address, restAddress, httpAddress, ...(!forPeople && { samples }) }, "listening");
      if (forPeople && samples) {
        const lines = samples.map((sample) => `  ${sample}\n`).join("");
        say(`\nticketd is serving on ${address}. In another terminal, try:\n\n${lines}`);
      }
    },
    reload: (server) => server.reload(readFiles()),
    endsWithTerminal: kind.interactive,
  });
}
