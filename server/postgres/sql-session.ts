import pg from "pg";
import type { Session } from "../core/protocol/session.js";
import { lockHolder, sessionLock } from "./command-lock.js";
import { migrate } from "./migrate.js";
import { callFunction } from "./sql-call.js";
import { sqlNode } from "./sql-node.js";
import { type Query, replicated, select } from "./statements.js";

/**
 * Any transaction with an id, any snapshot in this database, a standby's feedback and a replication slot
 * keep old rows. Postgres shows when a transaction began only to its own role. The others are judged by
 * the transactions and old marks since. A walsender is the one backend with a user and no database.
 */
const OLD_TRANSACTION = `(
  SELECT jsonb_build_object('holder', holder, 'pid', pid, 'who', who) FROM (
    SELECT CASE WHEN datname IS NULL THEN 'standby' ELSE 'transaction' END AS holder, pid, xact_start,
      concat_ws(', ', 'pid ' || pid, 'user ' || usename, nullif(application_name, '')) AS who,
      greatest(age(backend_xid), CASE WHEN coalesce(datname = current_database(), true) THEN age(backend_xmin) END) AS behind
    FROM pg_stat_activity WHERE usename IS NOT NULL
    UNION ALL SELECT 'slot', 0, NULL, slot_name, age(xmin) FROM pg_replication_slots
  ) holders
  WHERE behind > 200 AND coalesce(xact_start < now() - interval '10 s',
    behind > 1000 AND pg_stat_get_dead_tuples('ticketd.marks'::regclass) > 1000)
  ORDER BY behind DESC LIMIT 1)`;

export function sqlSession(
  client: pg.ClientBase,
  close: () => void,
  lock = sessionLock((text) => client.query(text)),
): Session {
  const guarded = async <T>(work: () => Promise<T>) => {
    await lock.checkHeld();
    return replicated(client, work);
  };
  const query: Query = (text, values) => guarded(() => client.query(text, values));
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
    migrate: () => guarded(() => migrate(client)),
    close,
  };
}
