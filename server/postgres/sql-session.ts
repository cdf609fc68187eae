import pg from "pg";
import type { Session } from "../core/protocol/session.js";
import { lockHolder, sessionLock } from "./command-lock.js";
import { migrate } from "./migrate.js";
import { callFunction, describe, type Query, sqlNode } from "./sql-node.js";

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
    showReceipt: (receipt) => describe(query, { [receipt.nodeId]: receipt }),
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
