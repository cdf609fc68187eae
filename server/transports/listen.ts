import { once } from "node:events";
import { lstatSync, rmSync } from "node:fs";
import { type AddressInfo, connect, type Server, type Socket } from "node:net";
import { messageOf } from "../../client/common/errors.js";
import type { Calls } from "../api/calls.js";
import type { Method } from "../api/method.js";
import type { Log } from "../core/runtime.js";
import type { ListenAddress } from "../options.js";
import type { Tls } from "./tls.js";

const MAX_CONNECTIONS = 10_000;

/** A listening socket, with its connections. */
export interface Port {
  /** The `HOST:PORT` or `unix:PATH` that it got. */
  readonly address: string;
  inUse(): boolean;
  destroy(): void;
}

/** One protocol on one port. It hands each request to `Calls`. */
export interface Transport extends Port {
  /** For new connections. Those that are open keep what they agreed on. */
  setTls(tls: Tls): void;
  /** Sends its callers away, and resolves once their calls have finished. */
  drain(): Promise<void>;
}

/** What every transport is given. */
export interface TransportOptions {
  readonly calls: Calls;
  readonly methods: readonly Method[];
  readonly log: Log;
  readonly isReady: () => boolean;
  readonly tls: Tls | undefined;
  readonly maxConnectionAgeMs: number;
}

const textOf = ({ family, address, port }: AddressInfo) =>
  `${family === "IPv6" ? `[${address}]` : address}:${port}`;

export async function listen(
  server: Server,
  at: ListenAddress,
  log: Log,
  maxConnections = MAX_CONNECTIONS,
): Promise<Port> {
  const sockets = new Set<Socket>();
  server.maxConnections = maxConnections;
  server.on("connection", (socket) => {
    sockets.add(socket.once("close", () => sockets.delete(socket)));
  });
  const wanted = "path" in at ? `unix:${at.path}` : `${at.host}:${at.port}`;
  try {
    if ("path" in at) await removeDeadSocket(at.path);
    await once(server.listen({ ...at }), "listening");
  } catch (cause) {
    throw new Error(
      `cannot listen on ${wanted} (${messageOf(cause)}). Free it or choose another address`,
      { cause },
    );
  }
  server.on("error", (error) => log.error({}, `cannot accept: ${error.message}`));
  return {
    address: "path" in at ? wanted : textOf(server.address() as AddressInfo),
    inUse: () => sockets.size > 0,
    destroy() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

/** A process that was killed leaves its socket's file behind. Any other file is left alone. */
async function removeDeadSocket(path: string): Promise<void> {
  if (!lstatSync(path, { throwIfNoEntry: false })?.isSocket()) return;
  const probe = connect(path);
  try {
    await once(probe, "connect");
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ECONNREFUSED") rmSync(path);
  } finally {
    probe.destroy();
  }
}

/** For an address that `listen` returned. */
export function isLoopback(address: string): boolean {
  return /^(127\.|\[::1\]|\[::ffff:127\.)/.test(address);
}

/** Where this machine reaches what listens at `address`. */
export function reachable(address: string): string {
  return address.replace(/^(0\.0\.0\.0|\[::\]):/, "127.0.0.1:");
}
