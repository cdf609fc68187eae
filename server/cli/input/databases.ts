// The flags of the commands that talk to Postgres.
import type { Command } from "commander";
import { messageOf } from "../../../client/common/errors.js";
import { fileFlag, urlFlags } from "../../api/cures.js";
import type { Database } from "../../core/protocol/session.js";
import { parseUrl } from "../../postgres/url-syntax.js";
import { warn } from "../output/output.js";
import { type Line, readLines } from "./text-file.js";
import { type Given, setting, UsageError } from "./usage.js";
import { listOf } from "./values.js";

export const DATABASE_FLAGS = {
  db: setting("<url>", "a node's Postgres URL, repeatable", listOf()),
  dbFile: setting("<file>", "a file of further URLs, one a line"),
};

export type DatabaseFlags = Partial<Given<typeof DATABASE_FLAGS>>;

/** A password or a parameter may hold a comma, so one separates only before another URL. */
const SEPARATOR = /\s+|[,;|]+(?=["']?postgres(?:ql)?:\/\/)/i;
/** A variable's name, as in a file of variables. */
const LABEL = /^(export\s+)?[A-Z_\d]+=/;
const QUOTED = /^\[?(["'])(.*)\1\]?[,;]*$/;
const PUNCTUATION = /^[-,;[\]]*$/;

/** The URLs of `flag` and of its `-file` twin. */
export function urlsOf({ db = [], dbFile }: DatabaseFlags, flag = "--db"): string[] {
  const given = { text: db.join(" "), where: flag };
  return [given, ...(dbFile ? readLines(`${flag}-file`, dbFile) : [])].flatMap(urlsIn);
}

/** Checks each URL of a line, as people write them: with commas, in quotes, or as JSON or YAML. */
function urlsIn({ text, where }: Line): string[] {
  const bare = text.replace(LABEL, "").replace(/^(["'])([^"']*)\1$/, "$2");
  const urls = bare
    .split(SEPARATOR)
    .map((word) => QUOTED.exec(word)?.[2] ?? word.replace(/[,;]+$/, ""))
    .filter((word) => !PUNCTUATION.test(word));
  try {
    urls.forEach(parseUrl);
  } catch (cause) {
    throw new UsageError(`${where}: ${messageOf(cause)}`, { cause });
  }
  return urls;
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

/** Connects to nothing yet. Warns, once, of a link that is not verified. */
export async function databaseOf(url: string, onWarning = warn): Promise<Database> {
  const { remoteDatabase } = await import("../../postgres/remote.js");
  const { warningOf } = await import("../../postgres/url.js");
  try {
    const [database, warning] = [remoteDatabase(url.trim()), warningOf(url.trim())];
    if (warning && !warned.has(warning)) {
      warned.add(warning);
      onWarning(warning);
    }
    return database;
  } catch (cause) {
    throw new UsageError(messageOf(cause), { cause });
  }
}

export function requireDatabases(flags: DatabaseFlags, onWarning = warn): Promise<Database[]> {
  return Promise.all(requireUrls(flags).map((url) => databaseOf(url, onWarning)));
}
