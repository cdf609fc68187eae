// A Postgres that is reached by its URL: through a pool by servers, and directly by commands.
import pg from "pg";
import { performance } from "../../client/common/real-time.js";
import type { Endpoint } from "../core/cluster/endpoint.js";
import type { Database } from "../core/protocol/session.js";
import { transactionLock } from "./command-lock.js";
import { type ConnectionConfig, PgConnection } from "./connection.js";
import { ConnectionPool } from "./pool.js";
import { sqlNode } from "./sql-node.js";
import { sqlSession } from "./sql-session.js";
import { isDisconnection, isReadOnly } from "./sqlstate.js";
import { type Query, select } from "./statements.js";
import { addressOf, clientConfigOf } from "./url.js";

export interface OpenEndpoint extends Endpoint {
  close(): void | Promise<void>;
}

/** Kept by the client, since `statement_timeout` never fires on a frozen Postgres. */
const COMMAND_STATEMENT_MS = 30_000;

/**
 * A connection keeps the settings that its database had when it was opened, and so stays read-only
 * after `ALTER DATABASE ... RESET`. One that is read-only is replaced once it is this old.
 */
const READ_ONLY_MS = 3000;

/** Linux gives no process a higher id. PgBouncer makes one up, of 31 or 32 random bits. */
const MAX_PID = 2 ** 22;
const POOLER_WAITS = "PgBouncer may be waiting for its server_login_retry";

/** Reads a URL's certificate files for each connection. While one is being replaced, the last holds. */
function configReader(url: string): () => ConnectionConfig {
  let config = clientConfigOf(url);
  return () => {
    try {
      return (config = clientConfigOf(url));
    } catch {
      return config;
    }
  };
}

/** A node as a server reaches it, with no session state. */
export function openEndpoint(url: string): OpenEndpoint {
  const pool = new ConnectionPool(configReader(url));
  return {
    address: addressOf(url),
    close: () => pool.close(),
    async connect(expectation) {
      const connection = await pool.acquire();
      let givenUp = false;
      const replaceAll = () => {
        if (givenUp) return;
        pool.closeIdle();
        connection.close();
      };
      const isOld = () => performance.now() - connection.createdAtMs > READ_ONLY_MS;
      const query: Query = (text, values) =>
        connection.query(text, values).catch((error: unknown) => {
          const broken = !(error instanceof pg.DatabaseError) || isDisconnection(error);
          if (broken || (isReadOnly(error) && isOld())) replaceAll();
          throw error;
        });
      const node = sqlNode(query, expectation);
      const describe = async () => {
        const state = await node.describe();
        if (state.readOnly && isOld()) replaceAll();
        return state;
      };
      return {
        node: { ...node, describe },
        whySilent: Math.abs(connection.backend.processID) > MAX_PID ? POOLER_WAITS : undefined,
        release: () => pool.release(connection),
        giveUp() {
          givenUp = true;
          pool.giveUp(connection);
        },
      };
    },
  };
}

/** A database as a command reaches it. */
export function remoteDatabase(url: string): Database {
  const configOf = configReader(url);
  return {
    address: addressOf(url),
    async connect() {
      const connections: PgConnection[] = [];
      const close = () => {
        for (const connection of connections) connection.close();
      };
      const open = async () => {
        const connection = new PgConnection({ ...configOf(), query_timeout: COMMAND_STATEMENT_MS });
        connections.push(connection);
        await connection.connect();
        return connection;
      };
      try {
        const { client, query, backend } = await open();
        const isDirect = (await select(query, "pg_backend_pid()")) === backend.processID;
        const lock = isDirect ? undefined : transactionLock(async () => (await open()).client);
        return sqlSession(client, close, lock);
      } catch (error) {
        close();
        throw error;
      }
    },
  };
}
