import { clearTimeout, setTimeout } from "../../client/common/real-time.js";
import type { ListenAddress } from "../options.js";
import { serveGrpc } from "./grpc/grpc-server.js";
import type { Transport, TransportOptions } from "./listen.js";
import type { Tls } from "./tls.js";

export type Listeners = Awaited<ReturnType<typeof openListeners>>;

/** Serves one table of methods on gRPC and, if asked for, on HTTP. A server does, and so does a proxy. */
export async function openListeners(
  grpcAt: ListenAddress,
  restAt: ListenAddress | undefined,
  options: TransportOptions,
) {
  // Loaded only when asked for, and before either port opens, so that both open together.
  const http = restAt && (await import("./http/http-server.js"));
  const grpc = await serveGrpc(grpcAt, options);
  const transports: Transport[] = [grpc];
  try {
    if (http) transports.push(await http.serveHttp(restAt, options));
  } catch (error) {
    grpc.destroy();
    throw error;
  }
  return {
    addresses: { address: grpc.address, restAddress: transports[1]?.address },
    /** Tells those who watch its health without waiting for the next tick. */
    updateHealth: grpc.updateHealth,
    setTls: (tls: Tls) => transports.forEach((transport) => transport.setTls(tls)),
    destroy: () => transports.forEach((transport) => transport.destroy()),
    /** Sends its callers away, and waits at most `timeoutMs` for their calls to finish. */
    drain(timeoutMs: number): Promise<void> {
      options.calls.draining = true;
      return new Promise((resolve) => {
        const timer = setTimeout(resolve, timeoutMs);
        void Promise.all(transports.map((transport) => transport.drain())).then(() => {
          clearTimeout(timer);
          resolve();
        });
      });
    },
  };
}
