import type { Admin } from "../client/admin/admin.js";
import { setTimeout } from "../client/common/real-time.js";
import { IssuerRegistry } from "./core/issuer-registry.js";
import { adminMethods, localAdmin } from "./api/admin-calls.js";
import { Auth } from "./api/auth.js";
import { Calls, draining } from "./api/calls.js";
import { type CureFlags, urlFlags } from "./api/cures.js";
import { warnOfGuessable } from "./api/guessable.js";
import { issuerSource } from "./api/issuer-source.js";
import { sourceMethods } from "./api/source-calls.js";
import { isLoopback, type Port, reachable } from "./transports/listen.js";
import { type Listeners, openListeners } from "./transports/listeners.js";
import { NodeList } from "./postgres/node-list.js";
import {
  changesOf,
  parseListen,
  type ReloadOptions,
  type ServerOptions,
  settingsOf,
} from "./options.js";
import { safeLog } from "./system/safe-log.js";
import { reporterOf } from "./api/status.js";
import { systemRuntime } from "./system/runtime.js";
import { checkTls, renewedTls } from "./transports/tls.js";

export interface RunningServer {
  /** The `HOST:PORT` that it serves gRPC on. */
  readonly address: string;
  readonly httpAddress: string | undefined;
  /** The `HOST:PORT` that it got for `restListen`. */
  readonly restAddress?: string;
  /** Takes new URLs, tokens or TLS files, and keeps its reserves. What is left out stays as it is. */
  reload(options: ReloadOptions): Promise<void>;
  /** Turns unready, finishes its calls, ends its streams and lets go of everything. */
  close(): Promise<void>;
}

/** Starts a server in this process. It resolves once the server is listening. */
export async function startServer(options: ServerOptions): Promise<RunningServer> {
  const server = await startReviewed(options);
  const log = safeLog(options.log);
  warnOfGuessable(options, log);
  return {
    ...server,
    reload: (changed) => server.reload(changed).then(() => warnOfGuessable(changed, log)),
  };
}

export interface Launch {
  /** Runs before anyone can call. */
  readonly prepare?: (admin: Admin) => Promise<void>;
  /** How a command on this machine names the server's nodes, and its admin token. */
  readonly cureFlags?: CureFlags;
}

/** For the CLI, which has warned of weak tokens already, by file and line. */
export async function startReviewed(
  options: ServerOptions,
  { prepare, cureFlags }: Launch = {},
): Promise<RunningServer> {
  const settings = settingsOf(options);
  const { db, dataDir, httpListen, restListen, maxConnectionAgeMs } = settings;
  const log = safeLog(settings.log);
  const grpcAt = parseListen(settings.listen);
  const monitorAt = httpListen === undefined ? undefined : parseListen(httpListen);
  const restAt = restListen === undefined ? undefined : parseListen(restListen);
  let tls = settings.tls && checkTls(settings.tls);
  const issuer = new IssuerRegistry({ ...settings, runtime: systemRuntime, log });
  const nodes = new NodeList(issuer.cluster, log);
  const auth = new Auth(settings);
  let closing: Promise<void> | undefined;
  let monitor: Port | undefined;
  let listeners: Listeners | undefined;
  const isReady = () => !closing && issuer.canServe();
  let urls = db;
  const report = reporterOf(issuer, {
    isReady,
    isDraining: () => closing !== undefined,
    cureFlags: () => ({
      nodes: cureFlags?.nodes ?? urlFlags(urls),
      servers: [
        ...["--server", reachable(listeners?.addresses.address ?? "")],
        ...(tls ? ["--tls-ca", "CA"] : []),
        ...(tls?.clientCa ? ["--tls-cert", "CERT", "--tls-key", "KEY"] : []),
        ...(auth.isOpen ? [] : (cureFlags?.servers ?? ["--token-file", "FILE"])),
      ],
    }),
  });
  const calls = new Calls(auth, log, () => issuer.cluster.membership?.clusterId, issuer.sequences);
  const methods = [
    ...sourceMethods(issuerSource(issuer, calls), issuer.waitLimit, calls),
    ...adminMethods(issuer, report, log),
  ];
  const release = async () => {
    issuer.close(draining());
    listeners?.destroy();
    monitor?.destroy();
    await nodes.close();
  };

  try {
    await (db ? nodes.setUrls(db) : nodes.setEmbedded(dataDir, settings.copied));
    nodes.checkUsable();
    await issuer.cluster.waitForLoneNode();
    await issuer.checkDatacenter();
    await prepare?.(localAdmin(methods));
    const shared = { calls, log, isReady };
    if (monitorAt) {
      const { startMonitor } = await import("./monitor/monitor.js");
      const certificateEnd = () => tls?.expiresAt;
      monitor = await startMonitor(monitorAt, { ...shared, issuer, report, certificateEnd });
    }
    const open = await openListeners(grpcAt, restAt, {
      ...shared,
      methods,
      tls,
      maxConnectionAgeMs,
    });
    listeners = open;
    const { address, restAddress } = open.addresses;
    auth.local = !db && isLoopback(address) && isLoopback(restAddress ?? address);
    return {
      address,
      restAddress,
      httpAddress: monitor?.address,
      async reload(given) {
        if (closing) return;
        const changed = changesOf(given, settings);
        if (changed.db && !db) {
          throw new TypeError("a server on the embedded node takes no database URLs");
        }
        // Checked first, so that a refusal leaves the tokens as they were too.
        const renewed = changed.tls && renewedTls(tls, changed.tls);
        auth.setTokens(changed);
        if (renewed) open.setTls((tls = renewed));
        if (!changed.db) return;
        await nodes.setUrls(changed.db);
        urls = changed.db;
      },
      close() {
        closing ??= new Promise((resolve) => setTimeout(resolve, settings.drainDelayMs))
          .then(() => open.drain(settings.drainTimeoutMs))
          .then(() => issuer.finish())
          .then(release);
        open.updateHealth();
        return closing;
      },
    };
  } catch (error) {
    await release();
    throw error;
  }
}
