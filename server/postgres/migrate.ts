import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import type pg from "pg";
import { packageFile } from "../system/package-files.js";

/**
 * Runs the numbered migrations, and then installs the current functions. The caller holds the command
 * lock. Nothing here outlasts a transaction, so it leaves no trace on a pooler's connections.
 */
export async function migrate(dbClient: pg.ClientBase): Promise<void> {
  // Loaded here because servers never migrate, and it is slow to load.
  const { runner } = await import("node-pg-migrate");
  const quiet = () => undefined;
  await runner({
    dbClient,
    dir: packageFile("migrations"),
    direction: "up",
    // Not `schema`, which would set the session's search_path.
    migrationsSchema: "ticketd",
    createMigrationsSchema: true,
    migrationsTable: "migrations",
    singleTransaction: true,
    noLock: true,
    logger: { info: quiet, warn: quiet, error: quiet },
  });
  const folder = packageFile("migrations/functions");
  const texts = await Promise.all(
    (await readdir(folder)).map((name) => readFile(join(folder, name), "utf8")),
  );
  // One query is one transaction. Functions call each other across files, in no order.
  await dbClient.query(
    ["SET LOCAL check_function_bodies = off;", ...texts, "SELECT ticketd.commit_durably();"].join(
      "\n",
    ),
  );
}
