import { checkName, DEFAULT_ADDRESS } from "../../../client/common/limits.js";
import { openLog } from "../../system/log.js";
import { clientOptionsOf, CONNECT_FLAGS } from "../input/connect.js";
import { command, setting, UsageError } from "../input/usage.js";
import { duration, listOf } from "../input/values.js";
import { LOG_FLAG, numberSetting, runUntilStopped } from "./service.js";

export const proxy = command("proxy", {
  summary: "give programs on this machine the client's failover and prefetch",
  description:
    "Serves IdService and NumberService on loopback or a Unix socket, from the servers given by --server. " +
    "On SIGHUP it reads its token and TLS files again.",
  examples: [
    "proxy --server ids-a:50051 --server ids-b:50051 --token-file token.txt",
    "proxy --server ticketd:50051 --listen unix:/run/ticketd.sock --prefetch orders",
  ],
  flags: {
    listen: setting("<address>", "where to serve gRPC: loopback, or unix:PATH").default(
      DEFAULT_ADDRESS,
    ),
    restListen: setting("<address>", "where to serve HTTP, likewise"),
    prefetch: setting(
      "<sequence>",
      "give its single IDs from a cache; repeatable",
      listOf(/[\s,]+/),
    ),
    hedgeAfter: setting(
      "<duration>",
      "how long a server may be silent before another is asked",
      duration({ min: 1, max: 60_000 }),
    ).default(100, "100ms"),
    maxWaiting: numberSetting("maxWaiting"),
    drainTimeout: numberSetting("drainTimeoutMs"),
    ...LOG_FLAG,
    ...CONNECT_FLAGS,
  },
  async run(flags) {
    const { server, listen, restListen, prefetch = [], maxWaiting, drainTimeout } = flags;
    if (!server?.length) throw new UsageError("a proxy needs servers. Give each with --server");
    const plain = (address: string) =>
      address.trim().replace(/^(localhost:|(?=\d+$))/i, "127.0.0.1:");
    if (server.map(plain).includes(plain(listen))) {
      throw new UsageError(
        `the proxy would call itself on ${plain(listen)}. Give it another --listen`,
      );
    }
    for (const sequence of prefetch) checkName(sequence, "--prefetch");
    const log = await openLog(flags.logLevel);
    const { startProxy } = await import("../../proxy/start-proxy.js");
    const readFiles = () => ({
      ...clientOptionsOf(flags, (warning) => log.warn(warning)),
      timeoutMs: flags.timeout,
      hedgeAfterMs: flags.hedgeAfter,
    });
    const options = { listen, restListen, prefetch, maxWaiting, drainTimeoutMs: drainTimeout, log };
    await runUntilStopped(log, {
      start: () => startProxy({ ...options, client: readFiles() }),
      announce: ({ address, restAddress }) => log.info({ address, restAddress }, "listening"),
      reload: (running) => running.reload(readFiles()),
    });
  },
});
