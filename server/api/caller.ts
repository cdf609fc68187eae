import { quote, TicketdError } from "../../client/common/errors.js";
import { checkName, isName } from "../../client/common/limits.js";
import type { Quota } from "./quota.js";

/** Who sent a request, as far as its token shows. */
export interface Caller {
  /** For the metrics and the log. Those in brackets are not from the callers file. */
  readonly name: string;
  /** The names of its sequences. Undefined for a caller that may use all. */
  readonly scope?: RegExp;
  readonly admin: boolean;
  readonly quota?: Quota;
}

export const ANONYMOUS: Caller = { name: "(anonymous)", admin: false };
export const TOKEN_HOLDER: Caller = { name: "(token)", admin: false };
export const ADMIN_TOKEN_HOLDER: Caller = { name: "(admin-token)", admin: true };

/** With no patterns, it matches nothing. */
export function scopeOf(patterns: readonly string[]): RegExp {
  const sources = patterns.map((pattern) => pattern.replaceAll(".", "\\.").replace(/\*+/g, ".*"));
  return new RegExp(`^(?:${sources.join("|") || "(?!)"})$`);
}

export function mayUse({ scope }: Caller, sequence: string): boolean {
  return scope === undefined || (isName(sequence) && scope.test(sequence));
}

/** It asks no node, so the answer cannot show whether the sequence exists. */
export function checkMayUse(caller: Caller, sequence: string): void {
  if (mayUse(caller, sequence)) return;
  checkName(sequence);
  throw new TicketdError(
    "SEQUENCE_FORBIDDEN",
    `the caller ${quote(caller.name)} may not use a sequence named "${sequence}". Correct the ` +
      "name, or have it added to that caller's sequences in the callers file",
  );
}

/** For a change to the whole cluster. Only a pattern of stars alone matches the empty name. */
export function checkMayUseAll({ name, scope }: Caller): void {
  if (scope?.test("") ?? true) return;
  throw new TicketdError(
    "ADMIN_REQUIRED",
    `this changes the whole cluster, and the caller ${quote(name)} may change only its own sequences. ` +
      "Use the admin token",
  );
}
