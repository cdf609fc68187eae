import { quote } from "../../client/common/errors.js";
import type { Log } from "../core/runtime.js";
import type { ReloadOptions } from "../options.js";

/** Short, a date, or plain words. */
export function isGuessable(token: string): boolean {
  return /^(.{1,7}|[\d./-]{8,10}|\(?[A-Z]?[a-z._@-]{1,19}[:)]?|[A-Z_]{1,19}:?)$/.test(token);
}

export function warnOfGuessable(
  { tokens, adminTokens, callers = {} }: ReloadOptions,
  log: Log,
): void {
  const review = (owner: string, list: readonly string[] = []) => {
    if (!list.some(isGuessable)) return;
    log.warn({}, `${owner} has a guessable token. Make one with \`openssl rand -hex 24\``);
  };
  review("the option tokens", tokens);
  review("the option adminTokens", adminTokens);
  for (const [name, caller] of Object.entries(callers))
    review(`the caller ${quote(name)}`, caller.tokens);
}
