import { setTimeout as sleep } from "node:timers/promises";
import { Issuer } from "./core/serving/issuer.js";
import { Auth } from "./api/auth.js";
import { adminMethods } from "./api/admin-calls.js";
import { Calls, draining } from "./api/calls.js";
import { idMethods } from "./api/id-calls.js";
import { issuerIds } from "./api/issuer-ids.js";
import { GrpcServer } from "./grpc/grpc-server.js";
import type { Monitor } from "./http/monitor.js";
import { isLoopback } from "./listen.js";
import { NodeList } from "./node-list.js";
import { numberOption, parseListen, type ReloadOptions, type ServerOptions } from "./options.js";
import { safeLog } from "./safe-log.js";
import { statusOf } from "./status.js";
import { systemRuntime } from "./system-runtime.js";

export interface RunningServer {
  /** The `HOST:PORT` that it serves gRPC on. */
  readonly address: string;
  readonly httpAddress: string | undefined;
  /** Takes new URLs or tokens, and keeps its reserves. What is left out stays as it is. */
  reload(options: ReloadOptions): Promise<void>;
  /** Turns unready, finishes its calls, ends its streams and lets go of everything. */
  close(): Promise<void>;
}

/** Starts a server in this process. It resolves once the server is listening. */
export async function startServer(options: ServerOptions): Promise<RunningServer> {
  const { db, dataDir, inMemory, httpListen } = options;
  const log = safeLog(options.log);
  // No default: with a misspelt variable, every replica would give out the same IDs from memory.
  if ([db, dataDir, inMemory].filter(Boolean).length !== 1) {
    throw new TypeError(
      "startServer needs exactly one of db: [URL...], dataDir, and inMemory: true",
    );
  }
  const grpcListen = parseListen(options.listen);
  const monitorListen = httpListen === undefined ? undefined : parseListen(httpListen);
  const drainDelayMs = numberOption(options, "drainDelayMs");
  const drainTimeoutMs = numberOption(options, "drainTimeoutMs");
  const issuer = new Issuer({
    runtime: systemRuntime,
    log,
    reserveAheadMs: numberOption(options, "reserveAheadMs"),
    maxWaiting: numberOption(options, "maxWaiting"),
    datacenter: numberOption(options, "datacenter"),
  });
  const nodes = new NodeList(issuer.cluster);
  const auth = new Auth(options);
  let closing: Promise<void> | undefined;
  let monitor: Monitor | undefined;
  const isReady = () => !closing && issuer.canServe();
  const status = () => statusOf(issuer, isReady());
  const calls = new Calls(auth, log, () => issuer.cluster.membership?.clusterId);
  const grpc = new GrpcServer({
    calls,
    methods: [...idMethods(issuerIds(issuer)), ...adminMethods(issuer, status)],
    log,
    isReady,
    tls: options.tls,
    maxConnectionAgeMs: numberOption(options, "maxConnectionAgeMs"),
  });
  const release = async () => {
    issuer.close(draining());
    grpc.destroy();
    monitor?.close();
    await nodes.close();
  };

  try {
    await (db ? nodes.setUrls(db) : nodes.setEmbedded(dataDir, log));
    nodes.checkUsable();
    await issuer.checkDatacenter();
    if (monitorListen) {
      const { startMonitor } = await import("./http/monitor.js");
      monitor = await startMonitor(monitorListen, { issuer, calls, isReady, status });
    }
    const address = await grpc.listen(grpcListen);
    auth.loopback = isLoopback(address);
    return {
      address,
      httpAddress: monitor?.address,
      async reload(changed) {
        if (closing) return;
        auth.setTokens(changed);
        if (!changed.db) return;
        if (!db) throw new TypeError("a server on the embedded node takes no database URLs");
        await nodes.setUrls(changed.db);
      },
      close: () =>
        (closing ??= (async () => {
          grpc.setHealth(false);
          await sleep(drainDelayMs);
          await grpc.drain(drainTimeoutMs);
          await release();
        })()),
    };
  } catch (error) {
    await release();
    throw error;
  }
}
