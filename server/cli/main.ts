#!/usr/bin/env node
import { Command, CommanderError } from "commander";
import { messageOf } from "../../client/common/errors.js";
import { VERSION } from "../system/package-files.js";
import { redact } from "../system/redact.js";
import { addCheck } from "./commands/check.js";
import { addDecode } from "./commands/decode.js";
import { addDev } from "./commands/dev.js";
import { addFeed } from "./commands/feed.js";
import { addHelp } from "./commands/help.js";
import { addInit } from "./commands/init.js";
import { addMigrate } from "./commands/migrate.js";
import { addNext } from "./commands/next.js";
import { addNode } from "./commands/node.js";
import { addNumber } from "./commands/number.js";
import { addParse } from "./commands/parse.js";
import { printable, say } from "./output/output.js";
import { addProxy } from "./commands/proxy.js";
import { addSequence } from "./commands/sequence.js";
import { addServe } from "./commands/serve.js";
import { addStatus } from "./commands/status.js";
import { hideSecretArguments } from "./input/process-title.js";
import { examples, isUsageError } from "./input/usage.js";
import { addUuid } from "./commands/uuid.js";
import { tidyVariables } from "./input/variables.js";

const program = new Command("ticketd")
  .description("Unique 64-bit IDs over gRPC, with no single point of failure.")
  .version(VERSION)
  .exitOverride()
  .showHelpAfterError("Add --help for usage.")
  .configureOutput({ outputError: (text, write) => write(printable(redact(text))) })
  .addHelpText("after", examples("dev", "next --count 3", "help serve"));

const groups = {
  "Run a server:": [addDev, addServe, addProxy],
  "Talk to servers:": [addNext, addNumber, addFeed, addParse, addSequence, addStatus],
  "Talk to Postgres:": [addInit, addMigrate, addNode, addCheck],
  "Offline:": [addDecode, addUuid, addHelp],
};
for (const [heading, commands] of Object.entries(groups)) {
  program.commandsGroup(heading);
  for (const add of commands) add(program);
}
hideSecretArguments();
tidyVariables(program);

// The reader has had enough, as with `ticketd next --count 1000000 | head`.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") say(`error: cannot write the output: ${error.message}`);
  process.exit(error.code === "EPIPE" ? 0 : 1);
});

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : 2;
  } else {
    say(`error: ${redact(messageOf(error))}`);
    process.exitCode = isUsageError(error) ? 2 : 1;
  }
}
