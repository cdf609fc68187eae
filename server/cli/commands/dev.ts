import { once } from "node:events";
import { createServer } from "node:net";
import { type Command, Option } from "commander";
import { DEFAULT_ADDRESS } from "../../../client/common/limits.js";
import type { Admin } from "../../../client/index.js";
import type { Log, RunningServer, ServerOptions } from "../../index.js";
import { shellWord } from "../../core/protocol/sequence-problems.js";
import { reachable } from "../../transports/listen.js";
import { runServer, type ServerFlags, withServerFlags } from "../service/run-server.js";
import { examples, setting, UsageError } from "../input/usage.js";
import { oneOf } from "../input/values.js";

interface Flags extends ServerFlags, Pick<ServerOptions, "inMemory" | "copied"> {
  dataDir: string;
  sequences?: string;
}

/** Far from 50051, whose neighbours people give to a second server. */
const REST_PORT = 8051;

export function addDev(program: Command): void {
  const command = program
    .command("dev")
    .summary("serve from one embedded node, with no Postgres to install")
    .description(
      "Serves from one embedded node, with no Postgres to install. It serves HTTP too, by default " +
        `on port ${REST_PORT} of loopback or else on a free one.`,
    )
    .addOption(setting("--data-dir <directory>", "where the node is kept").default(".ticketd"))
    .addOption(setting("--sequences <file>", "apply this file first, as `sequence apply` does"))
    // These two are no variables, which would go on to hold for starts that they were not meant for.
    .addOption(
      new Option("--in-memory", "for tests: keep nothing, so that each start gives the same IDs"),
    )
    .addOption(
      new Option("--copied <what>", "the directory was moved (resume), or may be old (recover)")
        .argParser(oneOf("resume", "recover"))
        .conflicts("inMemory"),
    )
    .addHelpText(
      "after",
      examples("dev", "dev --listen 127.0.0.1:6000 --data-dir /tmp/ids", "dev --in-memory"),
    );
  withServerFlags(command).action(async (flags: Flags) => {
    const { dataDir, inMemory, copied } = flags;
    if (!dataDir) throw new UsageError("--data-dir is empty. Name a directory, or leave it out");
    // Not for the variable, which the image sets.
    if (inMemory && command.getOptionValueSource("dataDir") === "cli") {
      throw new UsageError("--in-memory keeps nothing in --data-dir. Give one of the two");
    }
    const prepare = flags.sequences === undefined ? undefined : await applying(flags.sequences);
    const restListen = flags.restListen ?? String(await defaultRestPort(flags.listen));
    await runServer(
      { ...flags, restListen },
      {
        storage: () => (inMemory ? { inMemory } : { dataDir, copied }),
        interactive: true,
        prepare,
        samples: (server) => sampleCalls(server, flags),
      },
    );
  });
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
