// How a statement is put to Postgres: in one round trip, and with no state left on the connection.
import type pg from "pg";

export type Query = (text: string, values?: unknown[]) => Promise<unknown>;

type Result = pg.QueryResult<{ json: string | null }>;

/**
 * If someone cancels a wait for a synchronous standby, Postgres warns and reports success, although
 * a failover may lose the commit. This makes that a failure.
 */
export async function replicated<T>(client: pg.ClientBase, work: () => Promise<T>): Promise<T> {
  const warnings: string[] = [];
  const onNotice = ({ routine, message }: { routine?: string; message?: string }) => {
    if (routine === "SyncRepWaitForLSN") warnings.push(message ?? routine);
  };
  client.on("notice", onNotice);
  const result = await work().finally(() => client.off("notice", onNotice));
  if (warnings.length > 0) throw new Error(warnings.join("; "));
  return result;
}

/**
 * The value of an expression, as JSON text. The functions rely on seeing what was committed while they
 * waited for a lock, whatever the database's default isolation.
 *
 * Postgres logs the text of a statement that fails, and shows it in pg_stat_activity, but not its
 * parameters. So `secret` is bound as $1. That takes three messages, which a client in pipeline mode
 * sends at once: no lock is held while Postgres waits for this process.
 */
export async function selectText(
  query: Query,
  expression: string,
  secret?: Buffer,
): Promise<string> {
  const isolation = "TRANSACTION ISOLATION LEVEL READ COMMITTED";
  const select = `SELECT ${expression} AS json`;
  const [, result] = (await (secret
    ? inOrder([query(`START ${isolation}`), query(select, [secret]), query("COMMIT")])
    : query(`SET ${isolation}; ${select}`))) as Result[];
  return result?.rows[0]?.json ?? "null";
}

export async function select<T>(query: Query, expression: string): Promise<T> {
  return JSON.parse(await selectText(query, `to_jsonb(${expression})::text`)) as T;
}

/** As `Promise.all`, but it fails only once the connection is free again. */
async function inOrder(sent: Promise<unknown>[]): Promise<unknown[]> {
  await Promise.allSettled(sent);
  return Promise.all(sent);
}
