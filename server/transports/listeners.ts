import { clearTimeout, setTimeout } from "../../client/common/real-time.js";
import type { ListenAddress } from "../options.js";
import { GrpcServer } from "./grpc/grpc-server.js";
import type { Tls } from "./tls.js";
import type { Transport, TransportOptions } from "./transport.js";

export interface Addresses {
  readonly address: string;
  readonly restAddress: string | undefined;
}

/** One table of methods on gRPC and, if asked for, on HTTP. A server has one, and so has a proxy. */
export class Listeners {
  readonly #options: TransportOptions;
  readonly #grpc: GrpcServer;
  readonly #transports: Transport[];

  constructor(options: TransportOptions) {
    this.#options = options;
    this.#grpc = new GrpcServer(options);
    this.#transports = [this.#grpc];
  }

  async listen(grpcAt: ListenAddress, restAt: ListenAddress | undefined): Promise<Addresses> {
    // Loaded only when asked for, and before either port opens, so that both open together.
    const http = restAt && new (await import("./http/http-server.js")).HttpServer(this.#options);
    if (http) this.#transports.push(http);
    return {
      address: await this.#grpc.listen(grpcAt),
      restAddress: restAt && (await http?.listen(restAt)),
    };
  }

  setTls(tls: Tls): void {
    for (const transport of this.#transports) transport.setTls(tls);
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
      void Promise.all(this.#transports.map((transport) => transport.drain())).then(() => {
        clearTimeout(timer);
        resolve();
      });
    });
  }

  destroy(): void {
    for (const transport of this.#transports) transport.destroy();
  }
}
