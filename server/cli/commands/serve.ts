// `serve` and `dev`, which run a server from their flags and the files that those name.
import { once } from "node:events";
import { createServer } from "node:net";
import { DEFAULT_ADDRESS } from "../../../client/common/limits.js";
import type { Admin } from "../../../client/index.js";
import { fileFlag } from "../../api/cures.js";
import { shellWord } from "../../core/protocol/sequence-problems.js";
import type { Log, RunningServer } from "../../index.js";
import { LIMITS, type ReloadOptions, type ServerOptions } from "../../options.js";
import { openLog } from "../../system/log.js";
import { reachable } from "../../transports/listen.js";
import { DATABASE_FLAGS, nodeFlagsOf, requireDatabases, requireUrls } from "../input/databases.js";
import { readText } from "../input/text-file.js";
import { tokensOf } from "../input/tokens.js";
import { command, flag, type Given, setting, toggle, UsageError } from "../input/usage.js";
import { listOf, oneOf } from "../input/values.js";
import { say } from "../output/output.js";
import { LOG_FLAG, numberSetting, runUntilStopped } from "./service.js";

/** Far from 50051, whose neighbours people give to a second server. */
const REST_PORT = 8051;

const NUMBERS = Object.keys(LIMITS) as (keyof typeof LIMITS)[];

/** `reserveAheadMs` is `--reserve-ahead`, whose value has its unit. */
const keyOf = (name: string) => name.replace(/Ms$/, "");

export const SERVER_FLAGS = {
  listen: setting("<address>", "where to serve gRPC").default(DEFAULT_ADDRESS),
  restListen: setting("<address>", "where to serve IDs and the API over HTTP"),
  httpListen: setting("<address>", "where to serve the status page, metrics and probes"),
  ...Object.fromEntries(NUMBERS.map((name) => [keyOf(name), numberSetting(name)])),
  ...LOG_FLAG,
  token: setting("<token>", "callers must send it; give two to rotate", listOf()),
  tokenFile: setting("<file>", "the same, one a line"),
  adminToken: setting("<token>", "admin changes must send it; give two to rotate", listOf()),
  adminTokenFile: setting("<file>", "the same, one a line"),
  callersFile: setting("<file>", "named callers, each with its tokens and sequences, in YAML"),
  tlsCert: setting("<file>", "serve TLS with this certificate"),
  tlsKey: setting("<file>", "its key"),
  tlsClientCa: setting("<file>", "require client certificates signed by this authority"),
};

type ServerFlags = Given<typeof SERVER_FLAGS> & Record<string, unknown>;

export const serve = command("serve", {
  summary: "serve from Postgres nodes",
  description:
    "Serves from Postgres nodes. Creating or changing a sequence needs an admin token. On SIGHUP " +
    "it reads the files that its flags name again.",
  examples: [
    "serve --db postgres://db-a/ids --db postgres://db-b/ids --admin-token-file admin.txt",
    "serve --db-file nodes.txt --listen 0.0.0.0:50051 --admin-token-file admin.txt",
  ],
  flags: { ...DATABASE_FLAGS, ...SERVER_FLAGS },
  async run(flags) {
    // The server logs its own warnings.
    await requireDatabases(flags, () => undefined);
    await runServer(flags, {
      storage: () => ({ db: requireUrls(flags) }),
      nodeFlags: nodeFlagsOf(serve),
    });
  },
});

export const dev = command("dev", {
  summary: "serve from one embedded node, with no Postgres to install",
  description:
    "Serves from one embedded node, with no Postgres to install. It serves HTTP too, by default " +
    `on port ${REST_PORT} of loopback or else on a free one.`,
  examples: ["dev", "dev --listen 127.0.0.1:6000 --data-dir /tmp/ids", "dev --in-memory"],
  flags: {
    dataDir: setting("<directory>", "where the node is kept").default(".ticketd"),
    sequences: setting("<file>", "apply this file first, as `sequence apply` does"),
    // These two are no variables, which would go on to hold for starts that they were not meant for.
    inMemory: toggle("for tests: keep nothing, so that each start gives the same IDs"),
    copied: flag(
      "<what>",
      "the directory was moved (resume), or may be old (recover)",
      oneOf("resume", "recover"),
    ).conflicts("inMemory"),
    ...SERVER_FLAGS,
  },
  async run(flags) {
    const { dataDir, inMemory, copied } = flags;
    if (!dataDir) throw new UsageError("--data-dir is empty. Name a directory, or leave it out");
    // Not for the variable, which the image sets.
    if (inMemory && dev.getOptionValueSource("dataDir") === "cli") {
      throw new UsageError("--in-memory keeps nothing in --data-dir. Give one of the two");
    }
    const prepare = flags.sequences === undefined ? undefined : await applying(flags.sequences);
    flags.restListen ??= String(await defaultRestPort(flags.listen));
    await runServer(flags, {
      storage: () => (inMemory ? { inMemory } : { dataDir, copied }),
      interactive: true,
      prepare,
      samples: (server) => sampleCalls(server, flags),
    });
  },
});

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
async function runServer(flags: ServerFlags, kind: ServerKind): Promise<void> {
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
    ...Object.fromEntries(NUMBERS.map((name) => [name, flags[keyOf(name)]])),
    log,
  };
  const { prepare, nodeFlags: nodes } = kind;
  const servers = flags.adminTokenFile ? fileFlag("--token-file", flags.adminTokenFile) : undefined;
  const cureFlags = { nodes, servers };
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

function tlsOf({ tlsCert, tlsKey, tlsClientCa }: ServerFlags): ServerOptions["tls"] {
  if ((tlsCert ?? tlsKey ?? tlsClientCa) === undefined) return undefined;
  if (!tlsCert || !tlsKey) throw new UsageError("TLS needs both --tls-cert and --tls-key");
  return {
    cert: readText("--tls-cert", tlsCert),
    key: readText("--tls-key", tlsKey),
    clientCa: tlsClientCa === undefined ? undefined : readText("--tls-client-ca", tlsClientCa),
  };
}

/** Reads the file at once, so that a mistake in it is reported before anything is set up. */
async function applying(path: string): Promise<(admin: Admin, log: Log) => Promise<void>> {
  const { readSequencesFile } = await import("./sequences-file/read.js");
  const { planOf, takeSteps } = await import("./sequences-file/plan.js");
  const wanted = readSequencesFile("--sequences", path);
  return async (admin, log) => {
    for (const note of await takeSteps(await planOf(wanted, admin))) log.info({}, note);
  };
}

/** Only the server on the default gRPC address tries the usual port, so that two never race for it. */
async function defaultRestPort(listen: string): Promise<number> {
  if (listen !== DEFAULT_ADDRESS) return 0;
  const probe = createServer().listen(REST_PORT, "127.0.0.1");
  try {
    await once(probe, "listening");
  } catch {
    return 0;
  }
  await once(probe.close(), "close");
  return REST_PORT;
}

function sampleCalls({ address, restAddress }: RunningServer, flags: ServerFlags): string[] {
  const { tlsCert, tlsClientCa } = flags;
  const needsToken = (flags.token ?? flags.tokenFile ?? flags.callersFile) !== undefined;
  const trusted = tlsCert && shellWord(tlsCert);
  const next = [
    process.env.npm_command && "npx",
    "ticketd next --count 3",
    address !== DEFAULT_ADDRESS && `--server ${reachable(address)}`,
    trusted && `--tls-ca ${trusted}`,
    tlsClientCa && "--tls-cert CERT --tls-key KEY",
    needsToken && '--token "$TOKEN"',
  ];
  const curl = restAddress && [
    "curl -X POST",
    trusted && `--cacert ${trusted}`,
    tlsClientCa && "--cert CERT --key KEY",
    needsToken && '-H "authorization: Bearer $TOKEN"',
    `${tlsCert ? "https" : "http"}://${reachable(restAddress)}/v1/next/default`,
  ];
  return [next, ...(curl ? [curl] : [])].map((words) => words.filter(Boolean).join(" "));
}
