// The flags of the commands that talk to Postgres.
import type { Command } from "commander";
import { messageOf } from "../../client/common/errors.js";
import type { CommandContext } from "../core/commands/sessions.js";
import type { Database } from "../core/protocol/node.js";
import { systemRuntime } from "../system-runtime.js";
import { say } from "./output.js";
import { readLines } from "./text-file.js";
import { urlsIn } from "./url-list.js";
import { listSetting, setting, UsageError } from "./usage.js";

export interface DatabaseFlags {
  db?: string[];
  dbFile?: string;
}

export const COMMAND_CONTEXT: CommandContext = { runtime: systemRuntime, say };

export function withDatabaseFlags(command: Command, which = "a node's Postgres URL"): Command {
  return command
    .addOption(listSetting("--db <url>", `${which}, repeatable`))
    .addOption(setting("--db-file <file>", "a file of further URLs, one a line"));
}

export function urlsOf({ db = [], dbFile }: DatabaseFlags): string[] {
  const given = { text: db.join(" "), where: "--db" };
  return [given, ...(dbFile ? readLines("--db-file", dbFile) : [])].flatMap(urlsIn);
}

export function requireUrls(flags: DatabaseFlags): string[] {
  const urls = urlsOf(flags);
  if (urls.length > 0) return urls;
  throw new UsageError(
    "no database was given. Name each node with --db URL, --db-file or TICKETD_DB. " +
      "To try ticketd without Postgres, run `ticketd dev`",
  );
}

/** Connects to nothing yet. */
export async function databaseOf(url: string): Promise<Database> {
  const { remoteDatabase } = await import("../postgres/remote.js");
  try {
    return remoteDatabase(url.trim());
  } catch (cause) {
    throw new UsageError(messageOf(cause), { cause });
  }
}

export function requireDatabases(flags: DatabaseFlags): Promise<Database[]> {
  return Promise.all(requireUrls(flags).map(databaseOf));
}
