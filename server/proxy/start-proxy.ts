import { isDeepStrictEqual } from "node:util";
import type { ClientOptions } from "../../client/index.js";
import { setTimeout } from "../../client/common/real-time.js";
import { Auth } from "../api/auth.js";
import { Calls } from "../api/calls.js";
import { sourceMethods } from "../api/source-calls.js";
import type { Log } from "../core/runtime.js";
import { WaitLimit } from "../core/serving/wait-limit.js";
import { openListeners } from "../transports/listeners.js";
import { LIMITS } from "../options.js";
import { localAddress } from "./local-address.js";
import { proxySource } from "./proxy-source.js";
import { Upstream } from "./upstream.js";

export interface ProxyOptions {
  readonly client: ClientOptions & { timeoutMs: number };
  readonly listen: string;
  readonly restListen?: string;
  /** The sequences whose single IDs come from a cache. */
  readonly prefetch: readonly string[];
  readonly maxWaiting: number;
  readonly drainTimeoutMs: number;
  readonly log: Log;
}

export interface RunningProxy {
  readonly address: string;
  readonly restAddress: string | undefined;
  /** Takes a new token or new TLS files. Calls under way finish with the old ones. */
  reload(client: ProxyOptions["client"]): void;
  close(): Promise<void>;
}

/** Serves IDs and numbers on this machine from the typed client, so that plain stubs get its failover. */
export async function startProxy(options: ProxyOptions): Promise<RunningProxy> {
  const { prefetch, log } = options;
  const grpcAt = await localAddress(options.listen);
  const restAt = options.restListen ? await localAddress(options.restListen) : undefined;
  let inUse = options.client;
  let upstream = new Upstream(inUse, prefetch, log);
  const retiring = new Set<Upstream>();
  let closing: Promise<void> | undefined;
  const calls = new Calls(new Auth({}), log, () => upstream.client.clusterId);
  const waitLimit = new WaitLimit(options.maxWaiting);
  const source = proxySource(() => upstream, waitLimit);
  const listeners = await openListeners(grpcAt, restAt, {
    calls,
    methods: sourceMethods(source, waitLimit, calls),
    log,
    isReady: () => !closing && upstream.canServe(),
    tls: undefined,
    // Its callers have no other proxy to move to.
    maxConnectionAgeMs: LIMITS.maxConnectionAgeMs.max,
  }).catch(async (error: unknown) => {
    await upstream.close();
    throw error;
  });
  void upstream.probed.then(listeners.updateHealth);

  return {
    ...listeners.addresses,
    reload(client) {
      if (closing || isDeepStrictEqual(client, inUse)) return;
      const old = upstream;
      // Its callers hold IDs of that cluster, whatever answers at the servers' addresses now.
      const clusterId = old.client.clusterId ?? client.clusterId;
      upstream = new Upstream({ ...client, clusterId }, prefetch, log, old.canServe());
      inUse = client;
      retiring.add(old);
      setTimeout(() => retiring.delete(old) && void old.close(), client.timeoutMs).unref();
    },
    close: () =>
      (closing ??= listeners.drain(options.drainTimeoutMs).then(async () => {
        listeners.destroy();
        await Promise.all([upstream, ...retiring].map((each) => each.close()));
      })),
  };
}
