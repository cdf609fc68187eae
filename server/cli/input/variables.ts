// Variables as Compose files, Helm charts and `docker --env-file` set them.
import type { Command, Option } from "commander";

const OFF = /^(false|0|no|n|off|disabled?)$/i;

/**
 * An empty one of these is most often a secret that was not filled in. Taking it for unset could
 * leave a server open, so the command that reads it decides.
 */
const PROTECTS = /TOKEN|TLS_(CERT|KEY|CLIENT_CA)|CALLERS/;

/** Another directory would start every sequence again, so its name is taken to the letter. */
const VERBATIM = "TICKETD_DATA_DIR";

/**
 * Rewrites the variables of every flag before commander reads them. commander would take an empty
 * one for a value, and any value of a switch for "on".
 */
export function tidyVariables(command: Command): void {
  for (const option of command.options) tidy(option);
  for (const subcommand of command.commands) tidyVariables(subcommand);
}

function tidy(option: Option): void {
  const name = option.envVar;
  if (name === undefined || name === VERBATIM) return;
  const value = process.env[name]?.trim().replace(/^(["'])([^"']*)\1$/, "$2");
  if (value === undefined) return;
  const unset = value === "" ? !PROTECTS.test(name) : option.isBoolean() && OFF.test(value);
  if (unset) Reflect.deleteProperty(process.env, name);
  else process.env[name] = value;
}
