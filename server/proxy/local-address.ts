import { lookup } from "node:dns/promises";
import { resolve } from "node:path";
import { quote } from "../../client/common/errors.js";
import { isLoopback } from "../transports/listen.js";
import { type ListenAddress, parseListen } from "../options.js";

/** The shortest limit, macOS's. Node would cut a longer path short without a word. */
const MAX_PATH_BYTES = 103;

/** Loopback or a Unix socket: a proxy asks for no token, and spends its own on whoever connects. */
export async function localAddress(text: string): Promise<ListenAddress> {
  // gRPC's names for a socket are unix:PATH and unix:///PATH.
  const path = /^(?:unix:(?:\/\/)?|(?=\.{0,2}\/))(.+)$/i.exec(text.trim())?.[1];
  if (path !== undefined) {
    if (Buffer.byteLength(resolve(path)) <= MAX_PATH_BYTES) return { path: resolve(path) };
    throw new RangeError(`the whole path of a Unix socket has at most ${MAX_PATH_BYTES} bytes`);
  }
  const { host, port } = parseListen(text);
  const found = await lookup(host).catch(() => undefined);
  if (found && isLoopback(found.family === 6 ? `[${found.address}]` : found.address)) {
    return { host: found.address, port };
  }
  throw new RangeError(
    "a proxy lends its credentials to whoever connects, so it listens only on loopback or a Unix " +
      `socket, such as 127.0.0.1:${port} or unix:/run/ticketd.sock; got ${quote(text)}`,
  );
}
