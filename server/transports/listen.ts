import { once } from "node:events";
import { lstatSync, rmSync } from "node:fs";
import { type AddressInfo, connect, type Server, type Socket } from "node:net";
import { messageOf } from "../../client/common/errors.js";
import type { Log } from "../core/runtime.js";
import type { ListenAddress } from "../options.js";

const MAX_CONNECTIONS = 10_000;

/** Starts listening, and returns the `HOST:PORT` or `unix:PATH` that it got. */
export async function listen(server: Server, at: ListenAddress): Promise<string> {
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
  if ("path" in at) return wanted;
  const bound = server.address() as AddressInfo;
  return `${bound.family === "IPv6" ? `[${bound.address}]` : bound.address}:${bound.port}`;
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

/** The listening socket of a transport, with a limit on its connections. */
export class Port {
  readonly #server: Server;
  readonly #log: Log;
  readonly #sockets = new Set<Socket>();

  constructor(server: Server, log: Log) {
    this.#server = server;
    this.#log = log;
    server.maxConnections = MAX_CONNECTIONS;
    server.on("connection", (socket) => {
      this.#sockets.add(socket.once("close", () => this.#sockets.delete(socket)));
    });
  }

  get inUse(): boolean {
    return this.#sockets.size > 0;
  }

  async open(at: ListenAddress): Promise<string> {
    const address = await listen(this.#server, at);
    this.#server.on("error", (error) => this.#log.error({}, `cannot accept: ${error.message}`));
    return address;
  }

  destroy(): void {
    this.#server.close();
    for (const socket of this.#sockets) socket.destroy();
  }
}

/** Where this machine reaches what listens at `address`. */
export function reachable(address: string): string {
  return address.replace(/^(0\.0\.0\.0|\[::\]):/, "127.0.0.1:");
}
