import { createServer, type Socket } from "node:net";
import { type ConnectionInjector, Server, ServerCredentials } from "@grpc/grpc-js";
import { HealthImplementation } from "grpc-health-check";
import { TicketdError } from "../../../client/common/errors.js";
import { MAX_REQUEST_BYTES } from "../../../client/common/limits.js";
import {
  clearInterval,
  clearTimeout,
  setInterval,
  setTimeout,
} from "../../../client/common/real-time.js";
import { draining, readRequest } from "../../api/calls.js";
import { Port } from "../listen.js";
import type { Transport, TransportOptions } from "../transport.js";
import type { ListenAddress } from "../../options.js";
import type { Tls } from "../tls.js";
import { Answers } from "./answers.js";
import { addReflection } from "./reflection.js";
import { requestStream } from "./request-stream.js";
import { Streams } from "./streams.js";

const MAX_CALLS_A_CONNECTION = 1000;
const TICK_MS = 250;

/** What every client sends at once: HTTP/2's preface and a frame of settings, or more with TLS. */
const GREETING_BYTES = 33;
const GREETING_MS = 5000;

/** grpc-js would keep such a connection for over a minute, in a place that a caller needs. */
function closeIfSilent(socket: Socket): void {
  const timer = setTimeout(
    () => socket.bytesRead < GREETING_BYTES && socket.destroy(),
    GREETING_MS,
  );
  socket.once("close", () => clearTimeout(timer));
}

function credentialsOf(tls: Tls | undefined): ServerCredentials {
  if (!tls) return ServerCredentials.createInsecure();
  const pair = { cert_chain: tls.cert, private_key: tls.key };
  return ServerCredentials.createSsl(tls.clientCa ?? null, [pair], tls.clientCa !== undefined);
}

/** The gRPC side of a server. It owns the listening socket, as grpc-js cannot limit connections. */
export class GrpcServer implements Transport {
  readonly #options: TransportOptions;
  readonly #services: string[];
  readonly #streams: Streams;
  readonly #server: Server;
  readonly #health = new HealthImplementation();
  readonly #listener = createServer();
  readonly #port: Port;
  #injector: ConnectionInjector;
  #healthy: boolean | undefined;
  #ticker: NodeJS.Timeout | undefined;

  constructor(options: TransportOptions) {
    const { calls, methods, maxConnectionAgeMs } = options;
    this.#options = options;
    this.#services = [...new Set(methods.map(({ service }) => service))];
    const answers = new Answers(calls);
    const streams = (this.#streams = new Streams(answers));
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
        method.requestStream ? requestStream(method, answers, streams) : answers.unary(method),
        (response) => method.responseSerialize(response),
        // Left to itself, grpc-js answers a malformed request with INTERNAL and no reason.
        (bytes) => readRequest(method, bytes),
        method.requestStream ? "bidi" : "unary",
      );
    }
    addReflection(streams.guard(server, "caller"), this.#services);
    this.#health.addToServer(streams.guard(server, "none"));

    this.#injector = server.createConnectionInjector(credentialsOf(options.tls));
    this.#port = new Port(this.#listener, options.log);
    this.#listener.on("connection", (socket) => {
      closeIfSilent(socket);
      this.#injector.injectConnection(socket.setNoDelay());
    });
  }

  async listen(at: ListenAddress): Promise<string> {
    const address = await this.#port.open(at);
    const expired = () => new TicketdError("STREAM_EXPIRED", "the stream is old. Open a new one");
    this.updateHealth();
    this.#ticker = setInterval(() => {
      this.updateHealth();
      this.#streams.endOlderThan(this.#options.maxConnectionAgeMs, expired);
    }, TICK_MS);
    return address;
  }

  /** The old injector is left to its connections, and ends with the server. */
  setTls(tls: Tls): void {
    this.#injector = this.#server.createConnectionInjector(credentialsOf(tls));
  }

  updateHealth(): void {
    const healthy = this.#options.isReady();
    if (healthy === this.#healthy) return;
    this.#healthy = healthy;
    for (const name of ["", ...this.#services]) {
      this.#health.setStatus(name, healthy ? "SERVING" : "NOT_SERVING");
    }
  }

  /** Ends its streams, and resolves once its calls have finished. */
  drain(): Promise<void> {
    this.#listener.close();
    this.#streams.endOlderThan(0, draining);
    return new Promise((resolve) => this.#server.tryShutdown(() => resolve()));
  }

  destroy(): void {
    clearInterval(this.#ticker);
    this.#server.forceShutdown();
    this.#port.destroy();
  }
}
