import type { Command } from "commander";
import { quote } from "../../../client/common/errors.js";
import { UsageError } from "../input/usage.js";

/** commander's own `help` reads one name, and so answers `help sequence create` for `sequence`. */
export function addHelp(program: Command): void {
  program
    .helpCommand(false)
    .command("help")
    .description("show a command's flags and examples")
    .argument("[command...]")
    .action((names: string[]) => names.reduce(subcommandOf, program).help());
}

function subcommandOf(parent: Command, name: string): Command {
  // What follows the last command is its arguments.
  if (parent.commands.length === 0) return parent;
  const found = parent.commands.find((command) => command.name() === name.toLowerCase());
  if (found) return found;
  const known = parent.commands.map((command) => command.name()).join(", ");
  throw new UsageError(`${parent.name()} has no command ${quote(name)}. It has ${known}`);
}
