import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { createServer as createSecureServer, Server as SecureServer } from "node:https";
import type { Socket } from "node:net";
import { quote } from "../../../client/common/errors.js";
import { performance, setTimeout } from "../../../client/common/real-time.js";
import type { ListenAddress } from "../../options.js";
import { isLoopback, listen, type Transport, type TransportOptions } from "../listen.js";
import type { Tls } from "../tls.js";
import { type HttpError, refusal } from "./failures.js";
import { HttpCall, IDLE_MS } from "./http-call.js";
import { sendHeld } from "./turns.js";
import { routerOf } from "./routes.js";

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
export async function serveHttp(
  at: ListenAddress,
  { calls, methods, log, tls, maxConnectionAgeMs }: TransportOptions,
): Promise<Transport> {
  const route = routerOf(methods);
  const server = tls
    ? createSecureServer({
        ...LIMITS,
        ...contextOf(tls),
        requestCert: tls.clientCa !== undefined,
        handshakeTimeout: LIMITS.headersTimeout,
      })
    : createServer(LIMITS);
  const port = await listen(server, at, log);
  // With TLS, a name that was pointed here fails at the certificate.
  const localNamesOnly = isLoopback(port.address) && !tls;

  function serve(request: IncomingMessage, response: ServerResponse, { openedMs }: SocketUsage) {
    if (performance.now() - openedMs > maxConnectionAgeMs) response.shouldKeepAlive = false;
    const call = new HttpCall(calls, request, response);
    const refused = webPageRefusal(request.headers, localNamesOnly);
    if (refused) call.refuse(refused);
    else route(call);
  }

  server.on("request", (request, response) => {
    const usage = usageOf(request.socket);
    if (response.socket) {
      serve(request, response, usage);
    } else if (++usage.pipelined > MAX_PIPELINED) {
      request.socket.destroy();
    } else {
      // Node would run them all at once, and hold every answer until the first had been read.
      response.once("socket", () => {
        usage.pipelined--;
        process.nextTick(() => serve(request, response, usage));
      });
    }
  });
  return {
    ...port,
    setTls(renewed) {
      if (server instanceof SecureServer) server.setSecureContext(contextOf(renewed));
    },
    async drain() {
      // A busy connection is told to close with its next answer. Closed between two requests, it would
      // lose the one on its way.
      if (port.inUse()) await new Promise((resolve) => setTimeout(resolve, BUSY_MS));
      await new Promise((resolve) => server.close(resolve));
    },
  };
}

const usages = new WeakMap<Socket, SocketUsage>();

function usageOf(socket: Socket): SocketUsage {
  let usage = usages.get(socket);
  if (!usage) {
    usages.set(socket, (usage = { openedMs: performance.now(), pipelined: 0 }));
    // Node ends its side when the caller does, which may be in the turn that read the request.
    socket.prependListener("end", sendHeld);
  }
  return usage;
}

/** Hosts that nobody can point at this machine by DNS. */
const LOCAL_HOST = /^([\d.]+|\[[\da-f:.]+\]|([\w-]+\.)*localhost\.?)(:\d*)?$/i;

/** A browser lets any page post to a server on its own machine or network, where often no token is asked. */
function webPageRefusal(
  { origin, host }: IncomingMessage["headers"],
  localNamesOnly: boolean,
): HttpError | undefined {
  // Browsers send it with every POST, and a page cannot take it out.
  if (origin !== undefined) {
    return refusal(
      "WEB_PAGE_REFUSED",
      "a request with an Origin header comes from a web page, which may not call. Call from a backend",
    );
  }
  // DNS rebinding: a page has its own name resolve to 127.0.0.1, and so becomes the same origin.
  if (localNamesOnly && host !== undefined && !LOCAL_HOST.test(host)) {
    return refusal(
      "WEB_PAGE_REFUSED",
      `this port is on loopback, and answers only to localhost or an IP address; got the Host ` +
        `${quote(host)}. Use 127.0.0.1, or have your reverse proxy send that as the Host`,
    );
  }
  return undefined;
}
