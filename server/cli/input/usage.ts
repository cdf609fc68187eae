// How a command and its flags are declared. commander parses them, and writes the help.
import { type Argument, Command, Option } from "commander";
import { TicketdError } from "../../../client/common/errors.js";
import { Code } from "../../../client/common/reasons.js";
import { redact } from "../../system/redact.js";
import { printable } from "../output/output.js";

/** The command line is wrong, and running it again would not help: exit code 2. */
export class UsageError extends Error {}

export function isUsageError(error: unknown): boolean {
  return (
    error instanceof UsageError ||
    error instanceof RangeError ||
    (error instanceof TicketdError && error.code === Code.INVALID_ARGUMENT)
  );
}

/** Its key in a table names it: `tlsCa` is `--tls-ca`. `Value` includes undefined if it may be absent. */
export class Flag<Value> {
  declare readonly value: Value;
  heading = "Options:";

  constructor(readonly optionOf: (name: string) => Option) {}

  default(value: Value, shown?: string): Flag<NonNullable<Value>> {
    return new Flag((name) => this.optionOf(name).default(value, shown));
  }

  required(): Flag<NonNullable<Value>> {
    return new Flag((name) => this.optionOf(name).makeOptionMandatory());
  }

  conflicts(...keys: string[]): Flag<Value> {
    return new Flag((name) => this.optionOf(name).conflicts(keys));
  }

  /** Makes it a variable too: `--reserve-ahead` is `TICKETD_RESERVE_AHEAD`. */
  orVariable(): Flag<Value> {
    const variableOf = (name: string) => `TICKETD_${name.toUpperCase().replaceAll("-", "_")}`;
    return new Flag((name) => this.optionOf(name).env(variableOf(name)));
  }
}

export type Flags = Record<string, Flag<unknown>>;

/** What was given for a table of flags. */
export type Given<Table extends Flags> = { [Key in keyof Table]: Table[Key]["value"] };

/** `takes` is such as "<file>". With no `parse`, the value is the text. */
export function flag<Value = string>(
  takes: string,
  help: string,
  parse?: (text: string, earlier?: Value) => Value,
): Flag<NoInfer<Value> | undefined> {
  return new Flag((name) => {
    const option = new Option(`--${name} ${takes}`, help);
    return parse ? option.argParser(parse) : option;
  });
}

/** A flag that is also a variable. */
export const setting: typeof flag = (takes, help, parse) => flag(takes, help, parse).orVariable();

/** A flag that takes no value. */
export function toggle(help: string, short?: string): Flag<boolean | undefined> {
  return new Flag((name) => new Option(short ? `${short}, --${name}` : `--${name}`, help));
}

export const JSON_FLAG = { json: toggle("print JSON") };

/** Gives the flags a heading of their own in the help. */
export function under<Table extends Flags>(heading: string, flags: Table): Table {
  for (const one of Object.values(flags)) one.heading = heading;
  return flags;
}

/** `maxWindow` is `max-window`. */
export function dashed(key: string): string {
  return key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
}

export function optionsOf(flags: Flags): Option[] {
  return Object.entries(flags).map(([key, one]) =>
    one.optionOf(dashed(key)).helpGroup(one.heading),
  );
}

export interface Usage<Table extends Flags> {
  /** Stands for a long description in a list of commands. */
  readonly summary?: string;
  readonly description: string;
  readonly examples?: readonly string[];
  readonly args?: readonly Argument[];
  readonly flags?: Table;
  readonly subcommands?: readonly Command[];
}

type Run<F, Args extends unknown[]> = (flags: F, ...args: Args) => Promise<void>;

/** `run` gets the flags, and then the arguments in their order. */
export function command<Table extends Flags, Args extends unknown[]>(
  name: string,
  spec: Usage<Table> & { run?: Run<Given<Table>, Args> },
): Command {
  const { examples, args = [], flags = {}, subcommands = [], run } = spec;
  const made = new Command(name)
    .summary(spec.summary ?? "")
    .description(spec.description)
    .exitOverride()
    .showHelpAfterError("Add --help for usage.")
    .configureOutput({ outputError: (text, write) => write(printable(redact(text))) });
  if (examples) made.addHelpText("after", ["\nExamples:", ...examples].join("\n  ticketd "));
  for (const argument of args) made.addArgument(argument);
  for (const option of optionsOf(flags)) made.addOption(option);
  for (const subcommand of subcommands) made.addCommand(subcommand);
  return run ? made.action((...given: Args) => run(made.opts(), ...given)) : made;
}
