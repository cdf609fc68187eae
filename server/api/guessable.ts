import { quote } from "../../client/common/errors.js";
import type { Log } from "../core/runtime.js";
import type { ReloadOptions } from "../options.js";

/** Short, or a plain word. */
export function isGuessable(token: string): boolean {
  return /^(.{1,7}|[A-Z]?[a-z]{1,19}:?|[A-Z_]{1,19}:?)$/.test(token);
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
