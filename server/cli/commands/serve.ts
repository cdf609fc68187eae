import type { Command } from "commander";
import {
  type DatabaseFlags,
  nodeFlagsOf,
  requireDatabases,
  requireUrls,
  withDatabaseFlags,
} from "../input/databases.js";
import { runServer, type ServerFlags, withServerFlags } from "../service/run-server.js";
import { examples } from "../input/usage.js";

export function addServe(program: Command): void {
  const command = program
    .command("serve")
    .summary("serve from Postgres nodes")
    .description(
      "Serves from Postgres nodes. Creating or changing a sequence needs an admin token. On SIGHUP " +
        "it reads the files that its flags name again.",
    )
    .addHelpText(
      "after",
      examples(
        "serve --db postgres://db-a/ids --db postgres://db-b/ids --admin-token-file admin.txt",
        "serve --db-file nodes.txt --listen 0.0.0.0:50051 --admin-token-file admin.txt",
      ),
    );
  withServerFlags(withDatabaseFlags(command)).action(async (flags: ServerFlags & DatabaseFlags) => {
    await requireDatabases(flags);
    await runServer(flags, {
      storage: () => ({ db: requireUrls(flags) }),
      nodeFlags: nodeFlagsOf(command),
    });
  });
}
