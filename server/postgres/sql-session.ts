import type pg from "pg";
import type { Session } from "../core/protocol/node.js";
import { packageFile } from "../package-files.js";
import { callFunction, type Query, sqlNode } from "./sql-node.js";

/** "ticketd" in ASCII. Advisory locks are per database, so nodes that share a Postgres do not meet. */
const COMMAND_LOCK = "32766973022925924";

export function sqlSession(client: pg.ClientBase, close: () => void): Session {
  const query: Query = (text, values) => client.query(text, values);
  return {
    ...sqlNode(query),
    enroll: (request) => callFunction(query, "enroll", request),
    setPhase: (request) => callFunction(query, "set_phase", request),
    async tryLock() {
      const { rows } = await query(`SELECT pg_try_advisory_lock(${COMMAND_LOCK})::text AS json`);
      return rows[0]?.json === "true";
    },
    migrate: () => migrate(client),
    close,
  };
}

async function migrate(dbClient: pg.ClientBase): Promise<void> {
  // Loaded here because servers never migrate, and it is slow to load.
  const { runner } = await import("node-pg-migrate");
  const quiet = () => undefined;
  await runner({
    dbClient,
    dir: packageFile("migrations"),
    direction: "up",
    schema: "ticketd",
    createSchema: true,
    migrationsTable: "migrations",
    singleTransaction: true,
    advisoryLockMode: "wait",
    logger: { info: quiet, warn: quiet, error: quiet },
  });
}
