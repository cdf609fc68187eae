import { PGlite } from "@electric-sql/pglite";
import { createPgConfig } from "@electric-sql/pglite/node-postgres";
import pg from "pg";
import { initCluster } from "../core/commands/init.js";
import { lowerCeilings } from "../core/commands/lower-ceilings.js";
import { recoverNodes } from "../core/commands/recover.js";
import { resumeNodes } from "../core/commands/resume.js";
import { mustReach, withContacts } from "../core/commands/sessions.js";
import { type Log, readClocks } from "../core/runtime.js";
import { systemRuntime } from "../system/runtime.js";
import { openDataDirectory, START_PARAMS } from "./data-directory.js";
import type { OpenEndpoint } from "./remote.js";
import { sqlNode } from "./sql-node.js";
import { sqlSession } from "./sql-session.js";
import type { Query } from "./statements.js";

/** What a directory that was copied is: moved whole, or perhaps old. */
export type Copied = "resume" | "recover";

const RECOVERED =
  "recovered the directory as a new cluster; leave out --copied from now on. Auto-increment " +
  "sequences skip ahead, and Snowflake ones wait for their max-window. Ordered and gapless ones are " +
  "closed, and `ticketd sequence show NAME` says how to open each. New names are held until " +
  "`ticketd sequence allow-new`";

/** A one-node cluster inside this process: in `dataDir`, or else in memory. */
export async function openEmbedded(
  dataDir: string | undefined,
  copied: Copied | undefined,
  log: Log,
): Promise<OpenEndpoint> {
  const directory =
    dataDir === undefined
      ? undefined
      : await openDataDirectory(dataDir, {
          mayBeCopy: copied !== undefined,
          onSetUp: () =>
            log.info({}, `setting up ${dataDir}; this takes some seconds, the first time only`),
        });
  const db = directory?.db ?? (await PGlite.create({ startParams: START_PARAMS }));
  const config = createPgConfig(db) as unknown as pg.ClientConfig;
  const client = new pg.Client(Object.assign(config, { pipeline: true }));
  await client.connect();
  const address = `embedded:${dataDir ?? "memory"}`;
  // An instance left open keeps the process alive for another 10 s.
  const close = async () => {
    await client.end();
    await db.close();
    directory?.unlock();
  };
  const nothing = () => undefined;
  const database = { address, connect: () => Promise.resolve(sqlSession(client, nothing)) };
  const context = { runtime: systemRuntime, say: () => undefined };
  try {
    // Also where no copy was noticed: a snapshot of the whole disk keeps every inode.
    if (copied === "recover" && directory?.isNew === false) {
      await recoverNodes({ targets: new Map([[1, database]]), past: new Map() }, [], context);
      log.warn({}, RECOVERED);
    }
    await initCluster([database], undefined, context);
    // No other server can hold a receipt of this node, so there is none to wait for.
    await resumeNodes([1], [database], context);
    // Nobody can run `migrate` on this node.
    await withContacts([database], (contacts) => lowerCeilings(contacts.map(mustReach), context));
    directory?.adopt();
  } catch (error) {
    await close();
    throw error;
  }
  const query = withSteadyClock(client);
  // Its statements run on the event loop, one after another, so there is none to free or cancel.
  return {
    address,
    close,
    connect: (expectation) =>
      Promise.resolve({ node: sqlNode(query, expectation), release: nothing, giveUp: nothing }),
  };
}

/**
 * This node reads the same wall clock as its server. If that steps back, the server's time runs on,
 * and the node would refuse every window as too late; so the node's clock runs on too. It also
 * reads the global `Date`, which a test may have faked.
 */
function withSteadyClock(client: pg.Client): Query {
  let baseMs = -Infinity;
  let lagMs = 0;
  return (text, values) => {
    baseMs = Math.max(baseMs, readClocks(systemRuntime).baseMs);
    const behindMs = baseMs + systemRuntime.monotonicMs() - Date.now();
    if (Math.abs(behindMs - lagMs) > 1000) {
      lagMs = Math.round(behindMs);
      // If it fails, so does the statement behind it.
      client.query(`SET ticketd.clock_lag_ms = ${lagMs}`).catch(() => undefined);
    }
    return client.query(text, values);
  };
}
