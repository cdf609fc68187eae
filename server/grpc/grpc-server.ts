import { createServer, type Socket } from "node:net";
import { createSecureContext } from "node:tls";
import { Server, ServerCredentials } from "@grpc/grpc-js";
import { HealthImplementation } from "grpc-health-check";
import { messageOf, TicketdError } from "../../client/common/errors.js";
import type { Log } from "../core/runtime.js";
import { listen } from "../listen.js";
import type { ListenAddress, ServerOptions } from "../options.js";
import { type Calls, draining, readRequest } from "../api/calls.js";
import type { Method } from "../api/method.js";
import { Answers } from "./answers.js";
import { addReflection } from "./reflection.js";
import { Streams } from "./streams.js";

const MAX_CONNECTIONS = 10_000;
const MAX_CALLS_A_CONNECTION = 1000;
const MAX_REQUEST_BYTES = 16 * 1024;
const TICK_MS = 250;
const HEALTH_NAMES = ["", "ticketd.v1.IdService", "ticketd.v1.AdminService"];

export interface GrpcServerOptions {
  readonly calls: Calls;
  readonly methods: readonly Method[];
  readonly log: Log;
  readonly isReady: () => boolean;
  readonly tls: ServerOptions["tls"];
  readonly maxConnectionAgeMs: number;
}

function credentialsOf(tls: ServerOptions["tls"]): ServerCredentials {
  if (!tls) return ServerCredentials.createInsecure();
  try {
    createSecureContext({ cert: tls.cert, key: tls.key });
    if (tls.clientCa !== undefined) createSecureContext({ cert: tls.clientCa });
  } catch (cause) {
    throw new Error(
      `the TLS files cannot be used (${messageOf(cause)}). Each must be PEM, and the key must be ` +
        "the certificate's",
      { cause },
    );
  }
  const pair = { cert_chain: Buffer.from(tls.cert), private_key: Buffer.from(tls.key) };
  const clientCa = tls.clientCa === undefined ? null : Buffer.from(tls.clientCa);
  return ServerCredentials.createSsl(clientCa, [pair], clientCa !== null);
}

/** The gRPC side of a server. It owns the listening socket, as grpc-js cannot limit connections. */
export class GrpcServer {
  readonly #options: GrpcServerOptions;
  readonly #streams: Streams;
  readonly #server: Server;
  readonly #health = new HealthImplementation();
  readonly #listener = createServer();
  readonly #sockets = new Set<Socket>();
  #healthy: boolean | undefined;
  #ticker: NodeJS.Timeout | undefined;

  constructor(options: GrpcServerOptions) {
    const { calls, methods, maxConnectionAgeMs } = options;
    const credentials = credentialsOf(options.tls);
    this.#options = options;
    const answers = new Answers(calls);
    const streams = (this.#streams = new Streams(calls, answers));
    const server = (this.#server = new Server({
      "grpc.enable_channelz": 0,
      "grpc.max_concurrent_streams": MAX_CALLS_A_CONNECTION,
      "grpc.max_receive_message_length": MAX_REQUEST_BYTES,
      "grpc.max_connection_age_ms": maxConnectionAgeMs,
      // Long enough for a stream opened at the last moment to reach its own age and end cleanly.
      "grpc.max_connection_age_grace_ms": maxConnectionAgeMs + 30_000,
      "grpc.keepalive_time_ms": 60_000,
    }));
    for (const method of methods) {
      server.register(
        method.path,
        method.requestStream ? streams.inTurn(method) : answers.unary(method),
        (response) => method.responseSerialize(response),
        // Left to itself, grpc-js answers a malformed request with INTERNAL and no reason.
        (bytes) => readRequest(method, bytes),
        method.requestStream ? "bidi" : "unary",
      );
    }
    addReflection(streams.guard(server, "caller"));
    this.#health.addToServer(streams.guard(server, "none"));

    const injector = server.createConnectionInjector(credentials);
    this.#listener.maxConnections = MAX_CONNECTIONS;
    this.#listener.on("connection", (socket) => {
      this.#sockets.add(socket.once("close", () => this.#sockets.delete(socket)));
      injector.injectConnection(socket.setNoDelay());
    });
  }

  async listen(at: ListenAddress): Promise<string> {
    const { log, isReady, maxConnectionAgeMs } = this.#options;
    const address = await listen(this.#listener, at);
    this.#listener.on("error", (error) => log.error({}, `cannot accept: ${error.message}`));
    const expired = () => new TicketdError("STREAM_EXPIRED", "the stream is old. Open a new one");
    this.setHealth(isReady());
    this.#ticker = setInterval(() => {
      this.setHealth(isReady());
      this.#streams.endOlderThan(maxConnectionAgeMs, expired);
    }, TICK_MS);
    return address;
  }

  setHealth(healthy: boolean): void {
    if (healthy === this.#healthy) return;
    this.#healthy = healthy;
    for (const name of HEALTH_NAMES) {
      this.#health.setStatus(name, healthy ? "SERVING" : "NOT_SERVING");
    }
  }

  /** Refuses new calls and waits, at most `timeoutMs`, for the others to finish. */
  drain(timeoutMs: number): Promise<void> {
    this.#options.calls.draining = true;
    this.#listener.close();
    this.#streams.endOlderThan(0, draining);
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, timeoutMs);
      this.#server.tryShutdown(() => {
        clearTimeout(timer);
        resolve();
      });
    });
  }

  destroy(): void {
    clearInterval(this.#ticker);
    this.#listener.close();
    this.#server.forceShutdown();
    for (const socket of this.#sockets) socket.destroy();
  }
}
