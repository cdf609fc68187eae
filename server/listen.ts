import { once } from "node:events";
import type { AddressInfo, Server } from "node:net";
import { messageOf } from "../client/common/errors.js";
import type { ListenAddress } from "./options.js";

/** Starts listening, and returns the `HOST:PORT` that it got. */
export async function listen(server: Server, { host, port }: ListenAddress): Promise<string> {
  try {
    await once(server.listen(port, host), "listening");
  } catch (cause) {
    throw new Error(
      `cannot listen on ${host}:${port} (${messageOf(cause)}). Free it or choose another address`,
      { cause },
    );
  }
  const bound = server.address() as AddressInfo;
  return `${bound.family === "IPv6" ? `[${bound.address}]` : bound.address}:${bound.port}`;
}

/** For an address that `listen` returned. */
export function isLoopback(address: string): boolean {
  return /^(127\.|\[::1\]|\[::ffff:127\.)/.test(address);
}
