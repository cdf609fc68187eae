import { setFlagsFromString } from "node:v8";
import type { Command } from "commander";
import { DEFAULT_ADDRESS } from "../../client/common/limits.js";
import { say } from "./output.js";
import { runServer, type ServerFlags, withServerFlags } from "./run-server.js";
import { examples, setting, UsageError } from "./usage.js";

export function addDev(program: Command): void {
  const command = program
    .command("dev")
    .description("serve from one embedded node, with no Postgres to install")
    .addOption(setting("--data-dir <directory>", "where the node is kept").default(".ticketd"))
    .addHelpText("after", examples("dev", "dev --listen 127.0.0.1:6000 --data-dir /tmp/ids"));
  withServerFlags(command).action(async (flags: ServerFlags & { dataDir: string }) => {
    const { dataDir } = flags;
    if (!dataDir) throw new UsageError("--data-dir is empty. Name a directory, or leave it out");
    // The embedded node runs a few statements a minute. Optimising its WebAssembly would only cost
    // seconds at the start, and 60 MB.
    setFlagsFromString("--liftoff-only");
    await runServer(
      flags,
      () => ({ dataDir }),
      (address) => {
        const server = address === DEFAULT_ADDRESS ? "" : ` --server ${address}`;
        say(`\nticketd is serving on ${address}. In another terminal, try:\n`);
        say(`  ${process.env.npm_command ? "npx " : ""}ticketd next --count 3${server}\n`);
      },
    );
  });
}
