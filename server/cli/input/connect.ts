// What the commands that talk to servers share.
import { Argument, type Command } from "commander";
import { TicketdError } from "../../../client/common/errors.js";
import { DEFAULT_ADDRESS } from "../../../client/common/limits.js";
import { Code } from "../../../client/common/reasons.js";
import { nearest } from "../../../client/common/suggest.js";
import type { Client, ClientOptions } from "../../../client/index.js";
import { fileFlag } from "../../api/cures.js";
import { warn } from "../output/output.js";
import { readText } from "./text-file.js";
import { tokensOf } from "./tokens.js";
import {
  command,
  type Flags,
  type Given,
  JSON_FLAG,
  setting,
  toggle,
  under,
  type Usage,
} from "./usage.js";
import { duration, listOf } from "./values.js";

const addresses = listOf(/[\s,;"']+/);
const parseTimeout = duration({ min: 1, max: 3_600_000 });

export const CONNECT_FLAGS = under("Connection:", {
  server: setting("<address>", `HOST:PORT, repeatable; default ${DEFAULT_ADDRESS}`, addresses),
  fallbackServer: setting(
    "<address>",
    "used only while no --server answers; repeatable",
    addresses,
  ),
  clusterId: setting("<id>", "refuse servers of any other cluster"),
  token: setting("<token>", "a caller's token, or the admin token"),
  tokenFile: setting("<file>", "read the token from a file"),
  tls: toggle("use TLS, trusting the usual authorities").orVariable(),
  tlsCa: setting("<file>", "use TLS, trusting this authority"),
  tlsCert: setting("<file>", "a client certificate"),
  tlsKey: setting("<file>", "its key"),
  tlsServerName: setting("<name>", "use TLS, expecting this name in certificates"),
  timeout: setting("<duration>", "the longest to wait for an answer", parseTimeout).default(
    10_000,
    "10s",
  ),
});

export type ConnectFlags = Given<typeof CONNECT_FLAGS>;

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
    servers: flags.server?.length ? flags.server : [DEFAULT_ADDRESS],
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

export async function withClient<T>(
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

/**
 * As `withClient`, for work on one sequence. A name that is nearly another's is more likely mistyped
 * than new, and creating it would be for good.
 */
export function withSequence<T>(
  name: string,
  flags: ConnectFlags,
  work: (client: Client) => Promise<T>,
): Promise<T> {
  return withClient(clientOptionsOf(flags), (client) =>
    work(client).catch(async (cause: unknown) => {
      if (!(cause instanceof TicketdError)) throw cause;
      const isUnknown = cause.reason === "UNKNOWN_SEQUENCE";
      // A caller is not told whether a name outside its patterns exists.
      if (!isUnknown && cause.code !== Code.PERMISSION_DENIED) throw cause;
      const known = (await client.admin.listSequences().catch(() => [])).map((one) => one.name);
      const meant = nearest(name, known);
      if (meant === undefined || meant === name) throw cause;
      const why = isUnknown ? "there is no sequence" : "this token may not use a sequence";
      throw new TicketdError(cause.reason, `${why} "${name}": did you mean ${meant}?`, { cause });
    }),
  );
}

type Work<F, Args extends unknown[]> = (client: Client, flags: F, ...args: Args) => Promise<void>;

/** A command that runs with a client. It has the connection's flags beside its own. */
export function clientCommand<Table extends Flags, Args extends unknown[]>(
  name: string,
  { run, ...usage }: Usage<Table> & { run: Work<Given<Table>, Args> },
): Command {
  const made = command(name, { ...usage, flags: { ...usage.flags, ...CONNECT_FLAGS } });
  return made.action((...args: Args) =>
    withClient(clientOptionsOf(made.opts()), (client) => run(client, made.opts(), ...args)),
  );
}

/** The same for a command on one existing sequence, which also has `<name>` and `--json`. */
export function sequenceCommand<Table extends Flags>(
  name: string,
  { run, ...usage }: Usage<Table> & { run: Work<Given<Table & typeof JSON_FLAG>, [name: string]> },
): Command {
  const flags = { ...JSON_FLAG, ...usage.flags, ...CONNECT_FLAGS };
  const made = command(name, { ...usage, args: [new Argument("<name>")], flags });
  return made.action((sequence: string) =>
    withSequence(sequence, made.opts(), (client) => run(client, made.opts(), sequence)),
  );
}
