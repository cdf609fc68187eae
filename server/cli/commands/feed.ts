import { Argument } from "commander";
import { JobLimiter } from "../../core/job-limiter.js";
import { clientCommand } from "../input/connect.js";
import { databaseOf, urlsOf } from "../input/databases.js";
import { flag, JSON_FLAG, setting, toggle, UsageError } from "../input/usage.js";
import { listOf, wholeBigint } from "../input/values.js";
import { grouped, printJson, printTable, say } from "../output/output.js";
import type { Row } from "./feed/feed-column.js";
import { lastOf } from "./feed/range.js";

const DATABASES_AT_ONCE = 8;
const HEAD = ["DATABASE", "COLUMN", "SEQUENCE", "RANGE", "LEFT", "RESULT"];

export const feed = clientCommand("feed", {
  summary: "give a Postgres column's own sequence a range of ticketd's IDs",
  description:
    "Gives a Postgres column's own sequence a range of an auto-increment sequence, so that plain " +
    "INSERTs and COPY share its IDs with every other caller. It changes nothing while the range " +
    "is sound and a fifth is left, so run it from cron.",
  examples: [
    'feed orders=orders.id --into "$SHARD_A" --into "$SHARD_B"',
    `feed orders=shop.orders.id 'users="User".id' --into-file shards.txt --check`,
  ],
  args: [new Argument("<sequence=[schema.]table.column...>", "names are quoted as in SQL")],
  flags: {
    into: setting("<url>", "the Postgres URL of the table's owner, repeatable", listOf()),
    intoFile: setting("<file>", "a file of further URLs, one a line"),
    count: flag("<count>", "how many IDs to lease at a time", wholeBigint(2n)).default(
      100_000_000n,
      "100 million",
    ),
    dryRun: toggle("print what it would do, and change nothing"),
    check: toggle("the same, and exit 1 if anything would change").conflicts("dryRun"),
    ...JSON_FLAG,
  },
  async run(client, { into, intoFile, count, dryRun, check, json }, words: string[]) {
    // Loaded here, so that other commands start without pg.
    const { feedDatabase, targetOf } = await import("./feed/feed-column.js");
    const targets = words.map(targetOf);
    const urls = [...new Set(urlsOf({ db: into, dbFile: intoFile }, "--into"))];
    if (urls.length === 0) {
      throw new UsageError(
        "no database was given. Name each with --into URL, --into-file or TICKETD_INTO",
      );
    }
    const databases = await Promise.all(
      urls.map(async (url) => ({ url, address: (await databaseOf(url)).address })),
    );
    const limiter = new JobLimiter(DATABASES_AT_ONCE);
    const order = { count, dryRun: dryRun ?? check };
    const jobs = databases.map((one) =>
      limiter.run(() => feedDatabase(one, targets, client, order)),
    );
    const rows = (await Promise.all(jobs)).flat();
    await (json ? printJson(rows.map(jsonOf)) : printTable(HEAD, rows, cellsOf));
    for (const { database, column, error, action } of rows) {
      if (error !== undefined) say(`error: ${column} in ${database}: ${error}`);
      if (error ?? (check && action === "due")) process.exitCode = 1;
    }
  },
});

function jsonOf({ range, action, ...row }: Row): object {
  const { first, step, count } = range ?? {};
  return { ...row, action: action ?? "failed", first, last: range && lastOf(range), step, count };
}

function cellsOf({ database, column, sequence, range, left, action, why }: Row) {
  const results = { kept: "unchanged", fed: `fed: ${why}`, due: `would feed: ${why}` };
  const ids = range && `${range.first} to ${lastOf(range)} by ${range.step}`;
  const rest = left === undefined ? left : grouped(left);
  return [database, column, sequence, ids, rest, action ? results[action] : "failed"];
}
