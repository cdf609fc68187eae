import type { Calls } from "../api/calls.js";
import type { Method } from "../api/method.js";
import type { Log } from "../core/runtime.js";
import type { ListenAddress } from "../options.js";
import type { Tls } from "./tls.js";

/** What every transport is given. */
export interface TransportOptions {
  readonly calls: Calls;
  readonly methods: readonly Method[];
  readonly log: Log;
  readonly isReady: () => boolean;
  readonly tls: Tls | undefined;
  readonly maxConnectionAgeMs: number;
}

/** One protocol on one port. It hands each request to `Calls`. */
export interface Transport {
  /** Resolves to the address that it got. */
  listen(at: ListenAddress): Promise<string>;
  /** For new connections. Those that are open keep what they agreed on. */
  setTls(tls: Tls): void;
  /** Sends its callers away, and resolves once their calls have finished. */
  drain(): Promise<void>;
  destroy(): void;
}
