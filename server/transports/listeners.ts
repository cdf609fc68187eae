import { clearTimeout, setTimeout } from "../../client/common/real-time.js";
import type { Calls } from "../api/calls.js";
import type { Method } from "../api/method.js";
import type { Log } from "../core/runtime.js";
import { GrpcServer } from "./grpc/grpc-server.js";
import type { ListenAddress } from "../options.js";
import type { HttpServer } from "./http/http-server.js";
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

export interface Addresses {
  readonly address: string;
  readonly restAddress: string | undefined;
}

/** One table of methods on gRPC and, if asked for, on HTTP. A server has one, and so has a proxy. */
export class Listeners {
  readonly #options: TransportOptions;
  readonly #grpc: GrpcServer;
  #rest: HttpServer | undefined;

  constructor(options: TransportOptions) {
    this.#options = options;
    this.#grpc = new GrpcServer(options);
  }

  async listen(grpcAt: ListenAddress, restAt: ListenAddress | undefined): Promise<Addresses> {
    // Loaded only when asked for, and before either port opens, so that both open together.
    if (restAt) this.#rest = new (await import("./http/http-server.js")).HttpServer(this.#options);
    return {
      address: await this.#grpc.listen(grpcAt),
      restAddress: restAt && (await this.#rest?.listen(restAt)),
    };
  }

  /** For new connections. Those that are open keep what they agreed on. */
  setTls(tls: Tls): void {
    this.#grpc.setTls(tls);
    this.#rest?.setTls(tls);
  }

  /** Tells those who watch its health without waiting for the next tick. */
  updateHealth(): void {
    this.#grpc.updateHealth();
  }

  /** Sends its callers away, and waits at most `timeoutMs` for their calls to finish. */
  drain(timeoutMs: number): Promise<void> {
    this.#options.calls.draining = true;
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, timeoutMs);
      void Promise.all([this.#grpc.drain(), this.#rest?.drain()]).then(() => {
        clearTimeout(timer);
        resolve();
      });
    });
  }

  destroy(): void {
    this.#grpc.destroy();
    this.#rest?.destroy();
  }
}
