import { Socket } from "node:net";
import pg from "pg";
import type { Endpoint } from "../core/cluster/node-monitor.js";
import type { Database } from "../core/protocol/node.js";
import { sqlNode } from "./sql-node.js";
import { sqlSession } from "./sql-session.js";
import { addressOf } from "./url.js";

export interface OpenEndpoint extends Endpoint {
  close(): void | Promise<void>;
}

/**
 * The core gives up on a node after a second. These limits only free the connection; they are longer
 * so that a slow first connection still ends up in the pool. Both are kept by the client, since
 * `statement_timeout` never fires on a frozen Postgres, and PgBouncer refuses it at startup.
 */
const SERVING_TIMEOUTS = { connectionTimeoutMillis: 3000, query_timeout: 3000 };
const COMMAND_TIMEOUTS = { connectionTimeoutMillis: 5000, query_timeout: 30_000 };

/** Enough for the statements that the core has under way at once, so that none waits for another. */
const MAX_CONNECTIONS = 12;

/** A broken connection also fails its query, but an `error` event with no listener ends the process. */
const ignore = () => undefined;

/** A node as a server reaches it: through a pool, with no session state. */
export function openEndpoint(url: string): OpenEndpoint {
  const address = addressOf(url);
  // `end()` hangs on a frozen Postgres, so closing goes to the sockets.
  const sockets = new Set<Socket>();
  const pool = new pg.Pool({
    connectionString: url,
    ...SERVING_TIMEOUTS,
    max: MAX_CONNECTIONS,
    stream() {
      const socket = new Socket();
      sockets.add(socket);
      return socket.once("close", () => sockets.delete(socket));
    },
  });
  pool.on("error", ignore).on("connect", (client) => client.on("error", ignore));
  return {
    address,
    node: sqlNode((text, values) => pool.query(text, values)),
    close() {
      pool.end().catch(ignore);
      for (const socket of sockets) socket.destroy();
    },
  };
}

/** A database as a command reaches it: one direct connection. */
export function remoteDatabase(url: string): Database {
  return {
    address: addressOf(url),
    async connect() {
      const socket = new Socket();
      const client = new pg.Client({
        connectionString: url,
        ...COMMAND_TIMEOUTS,
        stream: () => socket,
      });
      await client.on("error", ignore).connect();
      return sqlSession(client, () => {
        client.end().catch(ignore);
        socket.destroySoon();
      });
    },
  };
}
