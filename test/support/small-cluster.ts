// A cluster that is quick to start: its nodes are databases of one Postgres, and the rest is in-process.
import { initCluster } from "../../server/core/commands/init.js";
import { remoteDatabase } from "../../server/postgres/remote.js";
import { systemRuntime } from "../../server/system/runtime.js";
import { times } from "./fleet.js";

export const QUIET = { runtime: systemRuntime, say() {} };

export const databasesOf = (urls) => urls.map((url) => remoteDatabase(url));

/** Resolves to the URLs of the nodes. */
export async function createCluster(postgres, nodes) {
  const urls = await times(nodes, () => postgres.createDatabase());
  await initCluster(databasesOf(urls), undefined, QUIET);
  return urls;
}

/** A server's or a watcher's log, which keeps its lines. */
export function recordingLog() {
  const lines = [];
  const write = (fields, msg) => void lines.push({ ...fields, msg });
  return { lines, debug: write, info: write, warn: write, error: write };
}
