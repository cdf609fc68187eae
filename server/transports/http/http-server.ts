import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import { createServer as createSecureServer, Server as SecureServer } from "node:https";
import type { Socket } from "node:net";
import { isLoopback, Port } from "../listen.js";
import type { TransportOptions } from "../listeners.js";
import type { ListenAddress } from "../../options.js";
import type { Tls } from "../tls.js";
import { HttpCall, IDLE_MS } from "./http-call.js";
import { Routes } from "./routes.js";
import { runShortNow } from "./turns.js";
import { webPageRefusal } from "./web-pages.js";

const MAX_PIPELINED = 100;
const LIMITS = {
  maxHeaderSize: 8 * 1024,
  headersTimeout: 5000,
  requestTimeout: 5000,
  connectionsCheckingInterval: 1000,
  keepAliveTimeout: IDLE_MS,
};

interface Connection {
  readonly openedMs: number;
  /** Requests that were sent before the answer to an earlier one. */
  pipelined: number;
}

const contextOf = ({ cert, key, clientCa }: Tls) => ({ cert, key, ca: clientCa });

/** The HTTP/1.1 side of a server: its connections and their limits. */
export class RestServer {
  readonly #options: TransportOptions;
  readonly #routes: Routes;
  readonly #server: Server;
  readonly #port: Port;
  readonly #connections = new WeakMap<Socket, Connection>();
  #localNamesOnly = false;

  constructor(options: TransportOptions) {
    const { tls } = options;
    this.#options = options;
    this.#routes = new Routes(options.methods);
    this.#server = tls
      ? createSecureServer({
          ...LIMITS,
          ...contextOf(tls),
          requestCert: tls.clientCa !== undefined,
          handshakeTimeout: LIMITS.headersTimeout,
        })
      : createServer(LIMITS);
    this.#server.on("request", (request, response) => this.#accept(request, response));
    this.#port = new Port(this.#server, options.log);
  }

  async listen(at: ListenAddress): Promise<string> {
    const address = await this.#port.open(at);
    // With TLS, a name that was pointed here fails at the certificate.
    this.#localNamesOnly = isLoopback(address) && !this.#options.tls;
    return address;
  }

  setTls(tls: Tls): void {
    if (this.#server instanceof SecureServer) this.#server.setSecureContext(contextOf(tls));
  }

  /** Closes idle connections, and resolves once the others have had their answers. */
  drain(): Promise<void> {
    return new Promise((resolve) => this.#server.close(() => resolve()));
  }

  destroy(): void {
    this.#port.destroy();
  }

  #accept(request: IncomingMessage, response: ServerResponse): void {
    const { socket } = request;
    const connection = this.#connections.get(socket) ?? this.#remember(socket);
    if (response.socket) {
      this.#serve(request, response, connection);
    } else if (++connection.pipelined > MAX_PIPELINED) {
      socket.destroy();
    } else {
      // Node would run them all at once, and hold every answer until the first had been read.
      response.once("socket", () => {
        connection.pipelined--;
        process.nextTick(() => this.#serve(request, response, connection));
      });
    }
  }

  #remember(socket: Socket): Connection {
    const connection = { openedMs: performance.now(), pipelined: 0 };
    this.#connections.set(socket, connection);
    // Node ends its side when the caller does, which may be in the turn that read the request.
    socket.prependListener("end", runShortNow);
    return connection;
  }

  #serve(request: IncomingMessage, response: ServerResponse, { openedMs }: Connection): void {
    const { calls, maxConnectionAgeMs } = this.#options;
    const call = new HttpCall(calls, request, response);
    if (performance.now() - openedMs > maxConnectionAgeMs) call.closeAfterAnswer();
    const refusal = webPageRefusal(request.headers, this.#localNamesOnly);
    if (refusal) call.refuse(refusal);
    else this.#routes.serve(call);
  }
}
