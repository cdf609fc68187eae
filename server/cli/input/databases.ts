// The flags of the commands that talk to Postgres.
import type { Command } from "commander";
import { messageOf } from "../../../client/common/errors.js";
import { fileFlag, urlFlags } from "../../api/cures.js";
import type { CommandContext, Proposal } from "../../core/commands/context.js";
import type { Database } from "../../core/protocol/session.js";
import { systemRuntime } from "../../system/runtime.js";
import { confirm, type ConfirmFlags } from "./confirm.js";
import { printLines, say, warn } from "../output/output.js";
import { readLines } from "./text-file.js";
import { urlsIn } from "./url-list.js";
import { listSetting, setting, UsageError } from "./usage.js";

export interface DatabaseFlags {
  db?: string[];
  dbFile?: string;
}

export const COMMAND_CONTEXT: CommandContext = { runtime: systemRuntime, say };

export interface ChangeFlags extends DatabaseFlags, ConfirmFlags {
  trustStorage?: boolean;
}

export function withTrustFlag(command: Command): Command {
  return command.option(
    "--trust-storage",
    "the storage keeps every commit through a failover, as with `node trust`",
  );
}

/** Shows the plan for --dry-run, and on a terminal asks before a costly one. */
export function contextOf(flags: ChangeFlags): CommandContext {
  const approve = async ({ effects, costly }: Proposal) => {
    const lines = [
      "This would:",
      ...(effects.length > 0 ? effects : ["change nothing"]).map((effect) => `  - ${effect}`),
    ];
    if (flags.dryRun) {
      await printLines(lines);
      say("Nothing was changed.");
      return false;
    }
    if (!costly || (await confirm(`${lines.join("\n")}\nIt cannot be undone. Go ahead?`, flags)))
      return true;
    throw new Error("nothing was changed");
  };
  return { ...COMMAND_CONTEXT, approve, trustStorage: flags.trustStorage };
}

export function withDatabaseFlags(command: Command, which = "a node's Postgres URL"): Command {
  return command
    .addOption(listSetting("--db <url>", `${which}, repeatable`))
    .addOption(setting("--db-file <file>", "a file of further URLs, one a line"));
}

export function urlsOf({ db = [], dbFile }: DatabaseFlags): string[] {
  const given = { text: db.join(" "), where: "--db" };
  return [given, ...(dbFile ? readLines("--db-file", dbFile) : [])].flatMap(urlsIn);
}

/** The flags by which another command reaches the same nodes. It shares this one's TICKETD_DB. */
export function nodeFlagsOf(command: Command): string[] {
  const { db, dbFile } = command.opts<DatabaseFlags>();
  const typed = command.getOptionValueSource("db") === "cli" ? urlsOf({ db }) : [];
  return [...urlFlags(typed), ...fileFlag("--db-file", dbFile)];
}

export function requireUrls(flags: DatabaseFlags): string[] {
  const urls = urlsOf(flags);
  if (urls.length > 0) return urls;
  throw new UsageError(
    "no database was given. Name each node with --db URL, --db-file or TICKETD_DB. " +
      "To try ticketd without Postgres, run `ticketd dev`",
  );
}

/** One URL may be named twice, as a survivor and as a target. */
const warned = new Set<string>();

/** Connects to nothing yet. Warns of a link that is not verified. */
export async function databaseOf(url: string): Promise<Database> {
  const database = await quietDatabaseOf(url);
  const { warningOf } = await import("../../postgres/url.js");
  const warning = warningOf(url.trim());
  if (warning && !warned.has(warning)) {
    warned.add(warning);
    warn(warning);
  }
  return database;
}

async function quietDatabaseOf(url: string): Promise<Database> {
  const { remoteDatabase } = await import("../../postgres/remote.js");
  try {
    return remoteDatabase(url.trim());
  } catch (cause) {
    throw new UsageError(messageOf(cause), { cause });
  }
}

/** A command that keeps a log does its own warning, since a plain line would not fit in there. */
export function requireDatabases(flags: DatabaseFlags): Promise<Database[]> {
  return Promise.all(requireUrls(flags).map("logLevel" in flags ? quietDatabaseOf : databaseOf));
}
