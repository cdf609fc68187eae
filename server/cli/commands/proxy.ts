import type { Command } from "commander";
import { checkName, DEFAULT_ADDRESS } from "../../../client/common/limits.js";
import { openLog } from "../../system/log.js";
import {
  clientOptionsOf,
  type ConnectFlags,
  serversOf,
  withConnectFlags,
} from "../input/connect.js";
import { logLevelSetting, numberSetting } from "../input/settings.js";
import { runUntilStopped } from "../service/signals.js";
import { examples, listSetting, setting, UsageError } from "../input/usage.js";
import { duration } from "../input/values.js";

interface ProxyFlags extends ConnectFlags {
  listen: string;
  restListen?: string;
  prefetch?: string[];
  hedgeAfter: number;
  maxWaiting: number;
  drainTimeout: number;
  logLevel: string;
}

export function addProxy(program: Command): void {
  const command = program
    .command("proxy")
    .summary("give programs on this machine the client's failover and prefetch")
    .description(
      "Serves IdService and NumberService on loopback or a Unix socket, from the servers given by --server. " +
        "On SIGHUP it reads its token and TLS files again.",
    )
    .addOption(
      setting("--listen <address>", "where to serve gRPC: loopback, or unix:PATH").default(
        DEFAULT_ADDRESS,
      ),
    )
    .addOption(setting("--rest-listen <address>", "where to serve HTTP, likewise"))
    .addOption(
      listSetting(
        "--prefetch <sequence>",
        "give its single IDs from a cache; repeatable",
        /[\s,]+/,
      ),
    )
    .addOption(
      setting("--hedge-after <duration>", "how long a server may be silent before another is asked")
        .argParser(duration({ min: 1, max: 60_000 }))
        .default(100, "100ms"),
    )
    .addOption(numberSetting("maxWaiting"))
    .addOption(numberSetting("drainTimeoutMs"))
    .addOption(logLevelSetting())
    .addHelpText(
      "after",
      examples(
        "proxy --server ids-a:50051 --server ids-b:50051 --token-file token.txt",
        "proxy --server ticketd:50051 --listen unix:/run/ticketd.sock --prefetch orders",
      ),
    );
  withConnectFlags(command).action(runProxy);
}

async function runProxy(flags: ProxyFlags): Promise<void> {
  const { server, listen, prefetch = [] } = flags;
  if (!server?.length) throw new UsageError("a proxy needs servers. Give each with --server");
  const plain = (address: string) =>
    address.trim().replace(/^(localhost:|(?=\d+$))/i, "127.0.0.1:");
  if (serversOf(flags).map(plain).includes(plain(listen))) {
    throw new UsageError(
      `the proxy would call itself on ${plain(listen)}. Give it another --listen`,
    );
  }
  for (const sequence of prefetch) checkName(sequence, "--prefetch");
  const [log, { startProxy }] = await Promise.all([
    openLog(flags.logLevel),
    import("../../proxy/start-proxy.js"),
  ]);
  const readFiles = () => ({
    ...clientOptionsOf(flags, (warning) => log.warn(warning)),
    timeoutMs: flags.timeout,
    hedgeAfterMs: flags.hedgeAfter,
  });
  await runUntilStopped(log, {
    start: () =>
      startProxy({
        client: readFiles(),
        listen,
        restListen: flags.restListen,
        prefetch,
        maxWaiting: flags.maxWaiting,
        drainTimeoutMs: flags.drainTimeout,
        log,
      }),
    announce: ({ address, restAddress }) => log.info({ address, restAddress }, "listening"),
    reload: (proxy) => proxy.reload(readFiles()),
  });
}
