// The flags of the commands that talk to servers.
import type { Command } from "commander";
import type { Client } from "../../client/index.js";
import { DEFAULT_ADDRESS } from "../../client/common/limits.js";
import { listSetting, setting } from "./usage.js";
import { duration, readFile, readList } from "./values.js";

export interface ConnectFlags {
  server?: string[];
  token?: string;
  tokenFile?: string;
  tls?: boolean;
  tlsCa?: string;
  tlsCert?: string;
  tlsKey?: string;
  timeout: number;
}

export function withConnectFlags(command: Command): Command {
  return command
    .optionsGroup("Connection:")
    .addOption(
      listSetting(
        "--server <address>",
        `HOST:PORT, repeatable; default ${DEFAULT_ADDRESS}`,
        /[\s,]+/,
      ),
    )
    .addOption(setting("--token <token>", "a caller's token, or the admin token"))
    .addOption(setting("--token-file <file>", "read the token from a file"))
    .addOption(setting("--tls", "use TLS, trusting the usual authorities"))
    .addOption(setting("--tls-ca <file>", "use TLS, trusting this authority"))
    .addOption(setting("--tls-cert <file>", "a client certificate"))
    .addOption(setting("--tls-key <file>", "its key"))
    .addOption(
      setting("--timeout <duration>", "the longest to wait for an answer")
        .argParser(duration({ min: 1, max: 3_600_000 }))
        .default(10_000, "10s"),
    );
}

export function serversOf({ server }: ConnectFlags): string[] {
  return server?.length ? server : [DEFAULT_ADDRESS];
}

export async function withClient<T>(
  flags: ConnectFlags,
  work: (client: Client) => Promise<T>,
): Promise<T> {
  // Loaded here, so that help and the offline commands start without gRPC.
  const { createClient } = await import("../../client/index.js");
  const read = (flag: string, path?: string) => (path ? readFile(flag, path) : undefined);
  const ca = read("--tls-ca", flags.tlsCa);
  const cert = read("--tls-cert", flags.tlsCert);
  const key = read("--tls-key", flags.tlsKey);
  // A server's own variable may hold two, during a rotation.
  const [token] = flags.tokenFile
    ? readList("--token-file", flags.tokenFile)
    : (flags.token?.match(/\S+/g) ?? []);
  const client = createClient({
    servers: serversOf(flags),
    token,
    tls: Boolean(flags.tls ?? ca ?? cert ?? key) && { ca, cert, key },
    timeoutMs: flags.timeout,
    // A new process needs longer than the default just to connect.
    hedgeAfterMs: 250,
  });
  try {
    return await work(client);
  } finally {
    await client.close();
  }
}
