import { createServer, type Socket } from "node:net";
import { Server, ServerCredentials, type ServerDuplexStream } from "@grpc/grpc-js";
import { HealthImplementation } from "grpc-health-check";
import { TicketdError } from "../../../client/common/errors.js";
import { MAX_REQUEST_BYTES } from "../../../client/common/limits.js";
import {
  clearInterval,
  clearTimeout,
  setInterval,
  setTimeout,
} from "../../../client/common/real-time.js";
import { type Calls, draining, readRequest } from "../../api/calls.js";
import type { Method } from "../../api/method.js";
import { listen, type Transport, type TransportOptions } from "../listen.js";
import type { ListenAddress } from "../../options.js";
import type { Tls } from "../tls.js";
import { GrpcCall } from "./grpc-call.js";
import { addReflection } from "./reflection.js";
import { Streams, type UnaryHandler } from "./streams.js";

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

const expired = () => new TicketdError("STREAM_EXPIRED", "the stream is old. Open a new one");

function unary(calls: Calls, method: Method): UnaryHandler {
  return (stream, send) => {
    const call: GrpcCall = new GrpcCall(calls, stream, () => call.begin());
    calls.answer(method, stream.request, call, (error, response) => {
      if (!error) call.begin();
      send(error ? call.statusOf(error) : null, response);
    });
  };
}

/** The gRPC side of a server. It owns the listening socket, as grpc-js cannot limit connections. */
export async function serveGrpc(
  at: ListenAddress,
  { calls, methods, log, isReady, tls, maxConnectionAgeMs }: TransportOptions,
): Promise<Transport & { updateHealth: () => void }> {
  const streams = new Streams(calls);
  const server = new Server({
    "grpc.enable_channelz": 0,
    "grpc.max_concurrent_streams": MAX_CALLS_A_CONNECTION,
    "grpc.max_receive_message_length": MAX_REQUEST_BYTES,
    "grpc.max_connection_age_ms": maxConnectionAgeMs,
    // Long enough for a stream opened at the last moment to reach its own age and end cleanly.
    "grpc.max_connection_age_grace_ms": maxConnectionAgeMs + 30_000,
    "grpc.keepalive_time_ms": 60_000,
  });
  for (const method of methods) {
    server.register(
      method.path,
      method.requestStream
        ? (stream: ServerDuplexStream<object, unknown>) => streams.serve(method, stream)
        : unary(calls, method),
      (response) => method.responseSerialize(response),
      // Left to itself, grpc-js answers a malformed request with INTERNAL and no reason.
      (bytes) => readRequest(method, bytes),
      method.requestStream ? "bidi" : "unary",
    );
  }
  const services = [...new Set(methods.map(({ service }) => service))];
  addReflection(streams.guard(server, "caller"), services);

  const health = new HealthImplementation();
  health.addToServer(streams.guard(server, "none"));
  let told: string | undefined;
  const updateHealth = () => {
    const status = isReady() ? "SERVING" : "NOT_SERVING";
    if (status !== told) for (const name of ["", ...services]) health.setStatus(name, status);
    told = status;
  };

  let injector = server.createConnectionInjector(credentialsOf(tls));
  const listener = createServer({ noDelay: true }, (socket) => {
    closeIfSilent(socket);
    injector.injectConnection(socket);
  });
  const port = await listen(listener, at, log);
  updateHealth();
  const ticker = setInterval(() => {
    updateHealth();
    streams.endOlderThan(maxConnectionAgeMs, expired);
  }, TICK_MS);
  return {
    ...port,
    updateHealth,
    // The old injector is left to its connections, and ends with the server.
    setTls: (renewed) => (injector = server.createConnectionInjector(credentialsOf(renewed))),
    drain() {
      listener.close();
      streams.endOlderThan(0, draining);
      return new Promise((resolve) => server.tryShutdown(() => resolve()));
    },
    destroy() {
      clearInterval(ticker);
      server.forceShutdown();
      port.destroy();
    },
  };
}
