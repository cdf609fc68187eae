import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { quotedIfNeeded as quoted } from "../../api/cures.js";
import { WATCH_EVERY_MS, Watcher } from "../../core/commands/watch.js";
import { openLog } from "../../system/log.js";
import { systemRuntime } from "../../system/runtime.js";
import {
  DATABASE_FLAGS,
  type DatabaseFlags,
  requireDatabases,
  urlsOf,
} from "../input/databases.js";
import { command } from "../input/usage.js";
import { LOG_FLAG, runUntilStopped } from "./service.js";

export const watch = command("watch", {
  summary: "recover a fenced node in place, with nobody awake",
  description:
    "Runs until SIGTERM, and recovers a fenced node in place while all the others are active. " +
    "Any number may run. On SIGHUP it reads --db-file again.",
  examples: ["node watch --db-file nodes.txt"],
  flags: { ...DATABASE_FLAGS, ...LOG_FLAG },
  async run(flags) {
    const log = await openLog(flags.logLevel);
    const readDatabases = () => requireDatabases(flags, (warning) => log.warn(warning));
    let databases = await readDatabases();
    const watcher = new Watcher({
      runtime: systemRuntime,
      log,
      databases: () => databases,
      flags: () => flagsToRepeat(flags),
    });
    await runUntilStopped(log, {
      start: () => Promise.resolve(keepWatching(watcher)),
      announce: () => log.info({ nodes: databases.map(({ address }) => address) }, "watching"),
      async reload() {
        databases = await readDatabases();
      },
    });
  },
});

/** Closing it waits for a recovery that is under way. */
function keepWatching(watcher: Watcher): { close(): Promise<void> } {
  const stopping = new AbortController();
  const { signal } = stopping;
  const loop = async () => {
    while (!signal.aborted) {
      await watcher.look();
      await sleep(WATCH_EVERY_MS, undefined, { signal }).catch(() => undefined);
    }
  };
  const watching = loop();
  return {
    close() {
      stopping.abort();
      return watching;
    },
  };
}

/** For a shell. Passwords are left out, so with `--db` they must come from PGPASSWORD or .pgpass. */
function flagsToRepeat({ db, dbFile }: DatabaseFlags): string {
  const withoutPassword = (url: string) =>
    url.replace(/^([^/]*\/\/[^:/]*):[^/]*@/, "$1@").replace(/(?<=[?&])\w*password=[^&]*&?/gi, "");
  return [
    ...urlsOf({ db }).map((url) => `--db ${quoted(withoutPassword(url))}`),
    ...(dbFile ? [`--db-file ${quoted(resolve(dbFile))}`] : []),
  ].join(" ");
}
