#!/usr/bin/env node
import { Argument, type Command, CommanderError } from "commander";
import { messageOf, quote } from "../../client/common/errors.js";
import { VERSION } from "../system/package-files.js";
import { redact } from "../system/redact.js";
import { decode } from "./commands/decode.js";
import { feed } from "./commands/feed.js";
import { next } from "./commands/next.js";
import { check, init, migrate, node } from "./commands/node.js";
import { number } from "./commands/number.js";
import { parse } from "./commands/parse.js";
import { proxy } from "./commands/proxy.js";
import { sequence } from "./commands/sequence.js";
import { dev, serve } from "./commands/serve.js";
import { status } from "./commands/status.js";
import { uuid } from "./commands/uuid.js";
import { command, isUsageError, UsageError } from "./input/usage.js";
import { tidyVariables } from "./input/variables.js";
import { say } from "./output/output.js";

const program = command("ticketd", {
  description: "Unique 64-bit IDs over gRPC, with no single point of failure.",
  examples: ["dev", "next --count 3", "help serve"],
});

/** commander's own `help` reads one name, and so answers `help sequence create` for `sequence`. */
const help = command("help", {
  description: "show a command's flags and examples",
  args: [new Argument("[command...]")],
  run: (_, names: string[]) => names.reduce(subcommandOf, program).help(),
});

function subcommandOf(parent: Command, name: string): Command {
  // What follows the last command is its arguments.
  if (parent.commands.length === 0) return parent;
  const found = parent.commands.find((one) => one.name() === name.toLowerCase());
  if (found) return found;
  const known = parent.commands.map((one) => one.name()).join(", ");
  throw new UsageError(`${parent.name()} has no command ${quote(name)}. It has ${known}`);
}

/** Takes tokens and passwords out of the command line that `ps` shows to every user of the machine. */
function hideSecretArguments(): void {
  const args = process.argv.slice(2);
  const shown = args.map((arg, at) =>
    /^--(admin-)?token$/.test(args[at - 1] ?? "")
      ? "***"
      : redact(arg.replace(/^(--(?:admin-)?token=).*/s, "$1***")),
  );
  if (shown.some((arg, at) => arg !== args[at])) process.title = ["ticketd", ...shown].join(" ");
}

const groups = {
  "Run a server:": [dev, serve, proxy],
  "Talk to servers:": [next, number, feed, parse, sequence, status],
  "Talk to Postgres:": [init, migrate, node, check],
  "Offline:": [decode, uuid, help],
};
program.version(VERSION).helpCommand(false);
for (const [heading, commands] of Object.entries(groups)) {
  for (const one of commands) program.addCommand(one.helpGroup(heading));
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
