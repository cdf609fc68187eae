// The flags of the commands that talk to servers.
import type { Command } from "commander";
import type { Client, ClientOptions } from "../../../client/index.js";
import { DEFAULT_ADDRESS } from "../../../client/common/limits.js";
import { fileFlag } from "../../api/cures.js";
import { warn } from "../output/output.js";
import { readText } from "./text-file.js";
import { tokensOf } from "./tokens.js";
import { listSetting, setting } from "./usage.js";
import { duration } from "./values.js";

export interface ConnectFlags {
  server?: string[];
  fallbackServer?: string[];
  token?: string;
  tokenFile?: string;
  tls?: boolean;
  tlsCa?: string;
  tlsCert?: string;
  tlsKey?: string;
  tlsServerName?: string;
  clusterId?: string;
  timeout: number;
}

const ADDRESS_SEPARATOR = /[\s,;"']+/;

export function withConnectFlags(command: Command): Command {
  return command
    .optionsGroup("Connection:")
    .addOption(
      listSetting(
        "--server <address>",
        `HOST:PORT, repeatable; default ${DEFAULT_ADDRESS}`,
        ADDRESS_SEPARATOR,
      ),
    )
    .addOption(
      listSetting(
        "--fallback-server <address>",
        "used only while no --server answers; repeatable",
        ADDRESS_SEPARATOR,
      ),
    )
    .addOption(setting("--cluster-id <id>", "refuse servers of any other cluster"))
    .addOption(setting("--token <token>", "a caller's token, or the admin token"))
    .addOption(setting("--token-file <file>", "read the token from a file"))
    .addOption(setting("--tls", "use TLS, trusting the usual authorities"))
    .addOption(setting("--tls-ca <file>", "use TLS, trusting this authority"))
    .addOption(setting("--tls-cert <file>", "a client certificate"))
    .addOption(setting("--tls-key <file>", "its key"))
    .addOption(setting("--tls-server-name <name>", "use TLS, expecting this name in certificates"))
    .addOption(
      setting("--timeout <duration>", "the longest to wait for an answer")
        .argParser(duration({ min: 1, max: 3_600_000 }))
        .default(10_000, "10s"),
    );
}

export function serversOf({ server }: ConnectFlags): string[] {
  return server?.length ? server : [DEFAULT_ADDRESS];
}

/** The flags by which another command reaches this server in the same way. No token is among them. */
export function serverFlagsOf(flags: ConnectFlags, server: string): string[] {
  const { tls, tlsCa, tlsCert, tlsKey, tlsServerName, tokenFile } = flags;
  return [
    ...(server === DEFAULT_ADDRESS ? [] : ["--server", server]),
    ...(tls ? ["--tls"] : []),
    ...fileFlag("--tls-ca", tlsCa),
    ...fileFlag("--tls-cert", tlsCert),
    ...fileFlag("--tls-key", tlsKey),
    ...(tlsServerName ? ["--tls-server-name", tlsServerName] : []),
    ...fileFlag("--token-file", tokenFile),
  ];
}

/** Reads the files that the flags name. */
export function clientOptionsOf(flags: ConnectFlags, onWarning = warn): ClientOptions {
  const read = (flag: string, path?: string) => (path ? readText(flag, path) : undefined);
  const tls = {
    ca: read("--tls-ca", flags.tlsCa),
    cert: read("--tls-cert", flags.tlsCert),
    key: read("--tls-key", flags.tlsKey),
    servername: flags.tlsServerName?.trim() || undefined,
  };
  return {
    servers: serversOf(flags),
    fallbackServers: flags.fallbackServer,
    token: tokenOf(flags, onWarning),
    tls: (flags.tls === true || Object.values(tls).some(Boolean)) && tls,
    clusterId: flags.clusterId?.trim().toLowerCase() || undefined,
    timeoutMs: flags.timeout,
  };
}

/** The first, since a server's own variable or file holds two during a rotation. */
function tokenOf(
  { token = "", tokenFile }: ConnectFlags,
  onWarning: typeof warn,
): string | undefined {
  if (tokenFile) return tokensOf("--token", undefined, tokenFile, onWarning)[0];
  // Whoever chose the token has been warned of it by the server.
  return token.trim() ? tokensOf("--token", [token], undefined, () => undefined)[0] : undefined;
}

export function withClient<T>(
  flags: ConnectFlags,
  work: (client: Client) => Promise<T>,
): Promise<T> {
  return withClientOf(clientOptionsOf(flags), work);
}

export async function withClientOf<T>(
  options: ClientOptions,
  work: (client: Client) => Promise<T>,
): Promise<T> {
  // Loaded here, so that help and the offline commands start without gRPC.
  const { createClient } = await import("../../../client/index.js");
  // A new process needs longer than the default just to connect.
  const client = createClient({ ...options, hedgeAfterMs: 250 });
  try {
    return await work(client);
  } finally {
    await client.close();
  }
}
