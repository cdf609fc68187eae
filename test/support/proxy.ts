import { once } from "node:events";
import { connect, createServer } from "node:net";
import { defer, freePort } from "./resources.js";

/** A TCP proxy on loopback that can delay, drop one direction, or cut its connections. */
export class Proxy {
  /** Added in each direction. */
  delayMs = 0;
  /** Connections so far. */
  accepted = 0;
  bytes = { requests: 0, responses: 0 };
  #dropping = new Set();
  #sockets = new Set();

  static async start(targetPort) {
    const proxy = new Proxy();
    proxy.targetPort = targetPort;
    proxy.port = await freePort();
    proxy.address = `127.0.0.1:${proxy.port}`;
    const server = createServer({ noDelay: true }, (inbound) => {
      proxy.accepted++;
      const outbound = connect({ port: proxy.targetPort, host: "127.0.0.1", noDelay: true });
      proxy.#pipe(inbound, outbound, "requests");
      proxy.#pipe(outbound, inbound, "responses");
    });
    await once(server.listen(proxy.port, "127.0.0.1"), "listening");
    defer(() => {
      server.close();
      proxy.cut();
    });
    return proxy;
  }

  static before({ address }) {
    return Proxy.start(Number(address.split(":")[1]));
  }

  /** Swallows "requests", "responses" or both. A connection that lost bytes stays silent for good. */
  drop(...directions) {
    this.#dropping = new Set(directions);
  }

  heal() {
    this.drop();
  }

  cut() {
    for (const socket of this.#sockets) socket.destroy();
  }

  /** Leads to another port from now on, as a name does when its address is given to another host. */
  redirect(targetPort) {
    this.targetPort = targetPort;
    this.cut();
  }

  #pipe(from, to, direction) {
    let broken = false;
    const pass = (act) => (this.delayMs > 0 ? setTimeout(act, this.delayMs) : act());
    this.#sockets.add(from);
    from.on("error", () => {});
    from.on("data", (bytes) => {
      this.bytes[direction] += bytes.length;
      broken ||= this.#dropping.has(direction);
      if (!broken) pass(() => to.write(bytes));
    });
    from.on("close", () => {
      this.#sockets.delete(from);
      pass(() => to.destroySoon());
    });
  }
}

/** A URL of the same database, on verified TLS, with a round trip that takes this long. */
export async function farAway(url, roundTripMs, authorityFile) {
  const far = new URL(url);
  const link = await Proxy.start(Number(far.port));
  link.delayMs = roundTripMs / 2;
  far.port = link.port;
  return { link, url: `${far}?sslmode=verify-full&sslrootcert=${authorityFile}` };
}
