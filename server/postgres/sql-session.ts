import pg from "pg";
import type { Session } from "../core/protocol/session.js";
import { lockHolder, sessionLock } from "./command-lock.js";
import { migrate } from "./migrate.js";
import { callFunction, type Query, select, sqlNode } from "./sql-node.js";

/**
 * Any transaction with an id, and any snapshot in this database, keeps old rows. Postgres shows when
 * it began only to its own role. Another role's is judged by the transactions and old marks since.
 */
const OLD_TRANSACTION = `(
  SELECT jsonb_build_object('pid', pid, 'who', concat_ws(', ', 'pid ' || pid, 'user ' || usename, nullif(application_name, '')))
  FROM pg_stat_activity, greatest(age(backend_xid), CASE WHEN datname = current_database() THEN age(backend_xmin) END) behind
  WHERE usename IS NOT NULL AND behind > 200 AND coalesce(xact_start < now() - interval '10 s',
    behind > 1000 AND pg_stat_get_dead_tuples('ticketd.marks'::regclass) > 1000)
  ORDER BY behind DESC LIMIT 1)`;

export function sqlSession(
  client: pg.ClientBase,
  close: () => void,
  lock = sessionLock((text) => client.query(text)),
): Session {
  const query: Query = async (text) => {
    await lock.checkHeld();
    return client.query(text);
  };
  return {
    ...sqlNode(query),
    enroll: (request) => callFunction(query, "enroll", request),
    setPhase: (request) => callFunction(query, "set_phase", request),
    setTrust: (request) => callFunction(query, "set_trust", request),
    catchUp: (request) => callFunction(query, "catch_up", request),
    resume: (request) => callFunction(query, "resume", request),
    changeLineage: (request) => callFunction(query, "change_lineage", request),
    dropMarks: (request) => callFunction(query, "drop_marks", request),
    oldTransaction: () => select(query, OLD_TRANSACTION),
    tryLock: () => lock.tryTake(),
    lockHolder: () => lockHolder(query),
    canReadTimeline: () =>
      query("SELECT pg_walfile_name(pg_current_wal_lsn())").then(
        () => true,
        (error: unknown) => {
          if (error instanceof pg.DatabaseError) return false;
          throw error;
        },
      ),
    migrate: () => lock.checkHeld().then(() => migrate(client)),
    close,
  };
}
