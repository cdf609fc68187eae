import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import { createServer as createSecureServer, Server as SecureServer } from "node:https";
import type { Socket } from "node:net";
import { performance, setTimeout } from "../../../client/common/real-time.js";
import { isLoopback, Port } from "../listen.js";
import type { Transport, TransportOptions } from "../transport.js";
import type { ListenAddress } from "../../options.js";
import type { Tls } from "../tls.js";
import { HttpCall, IDLE_MS } from "./http-call.js";
import { Routes } from "./routes.js";
import { Turns } from "./turns.js";
import { webPageRefusal } from "./web-pages.js";

const MAX_PIPELINED = 100;
/** A connection that sends nothing for this long is taken for idle. */
const BUSY_MS = 200;
const LIMITS = {
  maxHeaderSize: 8 * 1024,
  headersTimeout: 5000,
  requestTimeout: 5000,
  connectionsCheckingInterval: 1000,
  keepAliveTimeout: IDLE_MS,
};

interface SocketUsage {
  readonly openedMs: number;
  /** Requests that were sent before the answer to an earlier one. */
  pipelined: number;
}

const contextOf = ({ cert, key, clientCa }: Tls) => ({ cert, key, ca: clientCa });

/** The HTTP/1.1 side of a server: its connections and their limits. */
export class HttpServer implements Transport {
  readonly #options: TransportOptions;
  readonly #routes: Routes;
  readonly #server: Server;
  readonly #port: Port;
  readonly #usage = new WeakMap<Socket, SocketUsage>();
  readonly #turns = new Turns();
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

  /** Resolves once every connection has had its answer, or has been closed as idle. */
  async drain(): Promise<void> {
    // A busy connection is told to close with its next answer. Closed between two requests, it would
    // lose the one on its way.
    if (this.#port.inUse) await new Promise((resolve) => setTimeout(resolve, BUSY_MS));
    await new Promise((resolve) => this.#server.close(resolve));
  }

  destroy(): void {
    this.#port.destroy();
  }

  #accept(request: IncomingMessage, response: ServerResponse): void {
    const { socket } = request;
    const usage = this.#usage.get(socket) ?? this.#remember(socket);
    if (response.socket) {
      this.#serve(request, response, usage);
    } else if (++usage.pipelined > MAX_PIPELINED) {
      socket.destroy();
    } else {
      // Node would run them all at once, and hold every answer until the first had been read.
      response.once("socket", () => {
        usage.pipelined--;
        process.nextTick(() => this.#serve(request, response, usage));
      });
    }
  }

  #remember(socket: Socket): SocketUsage {
    const usage = { openedMs: performance.now(), pipelined: 0 };
    this.#usage.set(socket, usage);
    // Node ends its side when the caller does, which may be in the turn that read the request.
    socket.prependListener("end", this.#turns.runShortNow);
    return usage;
  }

  #serve(request: IncomingMessage, response: ServerResponse, { openedMs }: SocketUsage): void {
    const { calls, maxConnectionAgeMs } = this.#options;
    const call = new HttpCall(calls, this.#turns, request, response);
    if (performance.now() - openedMs > maxConnectionAgeMs) call.closeAfterAnswer();
    const refusal = webPageRefusal(request.headers, this.#localNamesOnly);
    if (refusal) call.refuse(refusal);
    else this.#routes.serve(call);
  }
}
