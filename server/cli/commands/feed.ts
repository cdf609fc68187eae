import { type Command, Option } from "commander";
import { messageOf } from "../../../client/common/errors.js";
import type { Client } from "../../../client/index.js";
import { JobLimiter } from "../../core/job-limiter.js";
import { redact } from "../../system/redact.js";
import { type ConnectFlags, withClient, withConnectFlags } from "../input/connect.js";
import { databaseOf } from "../input/databases.js";
import { readLines } from "../input/text-file.js";
import { urlsIn } from "../input/url-list.js";
import { examples, listSetting, setting, UsageError } from "../input/usage.js";
import { wholeBigint } from "../input/values.js";
import { grouped, printJson, printTable, say } from "../output/output.js";
import type { Outcome } from "./feed/feed-column.js";
import { isLow, lastOf } from "./feed/range.js";
import { type Target, targetOf } from "./feed/target.js";

const DATABASES_AT_ONCE = 8;

interface Flags extends ConnectFlags {
  into?: string[];
  intoFile?: string;
  count: bigint;
  dryRun?: boolean;
  check?: boolean;
  json?: boolean;
}

type Row = { database: string; column: string; sequence: string } & Partial<Outcome> & {
    error?: string;
  };

export function addFeed(program: Command): void {
  const command = program
    .command("feed")
    .summary("give a Postgres column's own sequence a range of ticketd's IDs")
    .description(
      "Gives a Postgres column's own sequence a range of an auto-increment sequence, so that plain " +
        "INSERTs and COPY share its IDs with every other caller. It changes nothing while the range " +
        "is sound and a fifth is left, so run it from cron.",
    )
    .argument("<sequence=[schema.]table.column...>", "names are quoted as in SQL")
    .addOption(listSetting("--into <url>", "the Postgres URL of the table's owner, repeatable"))
    .addOption(setting("--into-file <file>", "a file of further URLs, one a line"))
    .addOption(
      new Option("--count <count>", "how many IDs to lease at a time")
        .argParser(wholeBigint(2n))
        .default(100_000_000n, "100 million"),
    )
    .option("--dry-run", "print what it would do, and change nothing")
    .addOption(
      new Option("--check", "the same, and exit 1 if anything would change").conflicts("dryRun"),
    )
    .option("--json", "print JSON")
    .addHelpText(
      "after",
      examples(
        'feed orders=orders.id --into "$SHARD_A" --into "$SHARD_B"',
        `feed orders=shop.orders.id 'users="User".id' --into-file shards.txt --check`,
      ),
    );
  withConnectFlags(command).action(feed);
}

async function feed(words: string[], flags: Flags): Promise<void> {
  const targets = words.map(targetOf);
  const databases = await Promise.all(
    urlsOf(flags).map(async (url) => ({ url, address: (await databaseOf(url)).address })),
  );
  const limiter = new JobLimiter(DATABASES_AT_ONCE);
  const perDatabase = await withClient(flags, (client) =>
    Promise.all(
      databases.map((one) => limiter.run(() => feedDatabase(one, targets, client, flags))),
    ),
  );
  const rows = perDatabase.flat();
  if (flags.json) await printJson(rows.map(jsonOf));
  else
    await printTable(
      ["DATABASE", "COLUMN", "SEQUENCE", "RANGE", "LEFT", "RESULT"],
      rows.map(cellsOf),
    );
  for (const { database, column, error } of rows) {
    if (error !== undefined) say(`error: ${column} in ${database}: ${error}`);
  }
  if (rows.some(({ error, action }) => error ?? (flags.check && action === "due")))
    process.exitCode = 1;
}

function urlsOf({ into = [], intoFile }: Flags): string[] {
  const given = { text: into.join(" "), where: "--into" };
  const urls = [given, ...(intoFile ? readLines("--into-file", intoFile) : [])].flatMap(urlsIn);
  if (urls.length > 0) return [...new Set(urls)];
  throw new UsageError(
    "no database was given. Name each with --into URL, --into-file or TICKETD_INTO",
  );
}

/** It never rejects, so that no database or column stops another. */
async function feedDatabase(
  { url, address }: { url: string; address: string },
  targets: readonly Target[],
  client: Client,
  { count, dryRun, check }: Flags,
): Promise<Row[]> {
  // Loaded here, so that other commands start without pg.
  const [{ withDatabase }, { feedColumn }] = await Promise.all([
    import("./feed/column.js"),
    import("./feed/feed-column.js"),
  ]);
  const rowOf = ({ label: column, sequence }: Target) => ({ database: address, column, sequence });
  const failed = (target: Target, why: string): Row => ({ ...rowOf(target), error: redact(why) });
  return withDatabase(url, async (database) => {
    const rows: Row[] = [];
    for (const target of targets) {
      try {
        const outcome = await feedColumn(database, target, client, {
          count,
          dryRun: dryRun ?? check,
        });
        rows.push({ ...rowOf(target), ...outcome, error: shortageOf(outcome) });
      } catch (error) {
        rows.push(failed(target, messageOf(error)));
      }
    }
    return rows;
  }).catch((error: unknown) => {
    const why = `the database does not answer (${messageOf(error)}). Start it, or correct its URL`;
    return targets.map((target) => failed(target, why));
  });
}

function shortageOf({ action, range, left = 0n }: Outcome): string | undefined {
  if (action !== "kept" || !range || !isLow(range, left)) return undefined;
  return (
    `only ${grouped(left)} IDs are left, and a new range would have no more. Raise --count, or see ` +
    "whether `ticketd status` names a node that is down or a sequence near its maximum"
  );
}

function jsonOf({ range, action, ...row }: Row): object {
  const { first, step, count } = range ?? {};
  return { ...row, action: action ?? "failed", first, last: range && lastOf(range), step, count };
}

function cellsOf({ database, column, sequence, range, left, action, why }: Row): string[] {
  const results = { kept: "unchanged", fed: `fed: ${why}`, due: `would feed: ${why}` };
  return [
    database,
    column,
    sequence,
    range ? `${range.first} to ${lastOf(range)} by ${range.step}` : "-",
    left === undefined ? "-" : grouped(left),
    action ? results[action] : "failed",
  ];
}
