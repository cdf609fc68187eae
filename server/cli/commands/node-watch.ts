import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import { WATCH_EVERY_MS, Watcher } from "../../core/commands/watch.js";
import { openLog } from "../../system/log.js";
import { systemRuntime } from "../../system/runtime.js";
import {
  type DatabaseFlags,
  requireDatabases,
  urlsOf,
  withDatabaseFlags,
} from "../input/databases.js";
import { logLevelSetting } from "../input/settings.js";
import { runUntilStopped } from "../service/signals.js";
import { examples } from "../input/usage.js";

export function addWatch(node: Command): void {
  const command = withDatabaseFlags(node.command("watch"))
    .summary("recover a fenced node in place, with nobody awake")
    .description(
      "Runs until SIGTERM, and recovers a fenced node in place while all the others are active. " +
        "Any number may run. On SIGHUP it reads --db-file again.",
    )
    .addOption(logLevelSetting())
    .addHelpText("after", examples("node watch --db-file nodes.txt"));
  command.action(async (flags: DatabaseFlags & { logLevel: string }) => {
    let databases = await requireDatabases(flags);
    const log = await openLog(flags.logLevel);
    const { warningOf } = await import("../../postgres/url.js");
    for (const warning of urlsOf(flags).map(warningOf)) if (warning) log.warn(warning);
    const watcher = new Watcher({
      runtime: systemRuntime,
      log,
      databases: () => databases,
      flags: () => flagsToRepeat(flags),
    });
    const stopping = new AbortController();
    const watch = async ({ signal }: AbortController) => {
      while (!signal.aborted) {
        await watcher.look();
        await sleep(WATCH_EVERY_MS, undefined, { signal }).catch(() => undefined);
      }
    };
    await runUntilStopped(log, {
      start() {
        const watching = watch(stopping);
        // A recovery that is under way is finished first.
        const close = () => {
          stopping.abort();
          return watching;
        };
        return Promise.resolve({ close });
      },
      announce: () => log.info({ nodes: databases.map(({ address }) => address) }, "watching"),
      async reload() {
        databases = await requireDatabases(flags);
      },
    });
  });
}

/** For a shell. Passwords are left out, so with `--db` they must come from PGPASSWORD or .pgpass. */
function flagsToRepeat({ db, dbFile }: DatabaseFlags): string {
  const quoted = (text: string) =>
    /^[\w@:/.-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
  const withoutPassword = (url: string) =>
    url.replace(/^([^/]*\/\/[^:/]*):[^/]*@/, "$1@").replace(/(?<=[?&])\w*password=[^&]*&?/gi, "");
  return [
    ...urlsOf({ db }).map((url) => `--db ${quoted(withoutPassword(url))}`),
    ...(dbFile ? [`--db-file ${quoted(resolve(dbFile))}`] : []),
  ].join(" ");
}
