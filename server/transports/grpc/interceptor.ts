import { ServerInterceptingCall, type ServerInterceptor } from "@grpc/grpc-js";
import { RequestStream } from "./request-stream.js";
import type { Streams } from "./streams.js";
import { UnaryCall } from "./unary-call.js";
import type { Route } from "./wire-call.js";

/**
 * Takes the calls of these routes over before they reach a handler. grpc-js would build a Node stream
 * for each call, even a unary one, which only costs time. Their requests must arrive as bytes.
 */
export function interceptorOf(routes: readonly Route[], streams: Streams): ServerInterceptor {
  const byPath = new Map(routes.map((route) => [route.method.path, route]));
  return ({ path }, wire) => {
    const route = byPath.get(path);
    if (!route) return new ServerInterceptingCall(wire);
    const call = route.method.requestStream
      ? new RequestStream(wire, route, streams)
      : new UnaryCall(wire, route);
    return new ServerInterceptingCall(wire, { start: () => wire.start(call) });
  };
}
