// The lock that keeps two commands from changing one database at once.
import type pg from "pg";
import { type Query, select } from "./statements.js";

/** "ticketd" in ASCII. Advisory locks are per database, so nodes that share a Postgres do not meet. */
const KEY = "32766973022925924";

export interface CommandLock {
  tryTake(): Promise<boolean>;
  /** Throws if the lock was taken and may have been lost. */
  checkHeld(): Promise<void>;
}

/** On a direct connection: it lasts exactly as long as the session that does the work. */
export function sessionLock(query: Query): CommandLock {
  return {
    tryTake: () => select(query, `pg_try_advisory_lock(${KEY})`),
    checkHeld: () => Promise.resolve(),
  };
}

/**
 * Behind a pooler, a session's lock would stay on a connection that others use next. So a second
 * connection holds it in an open transaction, which the pooler ends when the command does.
 */
export function transactionLock(connect: () => Promise<pg.ClientBase>): CommandLock {
  let client: pg.ClientBase | undefined;
  let held = false;
  let checking: Promise<unknown> | undefined;
  return {
    async tryTake() {
      client ??= await connect();
      await client.query(
        "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = 0",
      );
      const { rows } = await client.query<{ held: boolean }>(
        `SELECT pg_try_advisory_xact_lock(${KEY}) AS held`,
      );
      held = rows[0]?.held ?? false;
      if (!held) await client.query("ROLLBACK");
      return held;
    },
    async checkHeld() {
      // Statements that were sent together share one check, and so stay together.
      if (held) checking ??= client?.query("SELECT").finally(() => (checking = undefined));
      await checking;
    },
  };
}

/** A bigint key is split over two columns of pg_locks. Another role's address is not shown. */
export async function lockHolder(query: Query): Promise<string | undefined> {
  const holder = await select<{ pid: number; address: string | null } | null>(
    query,
    `(SELECT jsonb_build_object('pid', pid, 'address', host(client_addr))
      FROM pg_locks JOIN pg_stat_activity USING (pid)
      WHERE locktype = 'advisory' AND granted AND datname = current_database()
        AND (classid::bigint << 32 | objid::bigint) = ${KEY} LIMIT 1)`,
  );
  if (!holder) return undefined;
  return (
    `backend pid ${holder.pid}, connected from ${holder.address ?? "a Unix socket or another role"}; ` +
    `\`SELECT pg_terminate_backend(${holder.pid})\` ends it`
  );
}
