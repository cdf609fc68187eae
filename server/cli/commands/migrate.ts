import type { Command } from "commander";
import { migrateNodes } from "../../core/commands/migrate.js";
import {
  COMMAND_CONTEXT,
  type DatabaseFlags,
  requireDatabases,
  withDatabaseFlags,
} from "../input/databases.js";
import { examples } from "../input/usage.js";

export function addMigrate(program: Command): void {
  withDatabaseFlags(program.command("migrate"))
    .description("bring the nodes' schema up to this release")
    .addHelpText("after", examples("migrate --db postgres://db-a/ids --db postgres://db-b/ids"))
    .action(async (flags: DatabaseFlags) => {
      await migrateNodes(await requireDatabases(flags), COMMAND_CONTEXT);
    });
}
