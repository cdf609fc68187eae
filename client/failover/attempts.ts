// A request's attempts at the servers, and how they are told to a caller.
import { TicketdError } from "../common/errors.js";
import { Code } from "../common/reasons.js";
import type { Cancel, Channel } from "./channel.js";
import type { Link } from "./link.js";
import { isFirm, weightOf } from "./refusals.js";
import type { ServerPicker } from "./server-picker.js";

export interface Attempt {
  readonly link: Link;
  readonly channel: Channel;
  readonly startedMs: number;
  /** Set while it awaits its answer. */
  cancel?: Cancel;
  /** An excused failure says nothing of the server, which may so be asked again. */
  failure?: { error: TicketdError; atMs: number; excused: boolean };
}

/** What has happened at each server so far. A message that several servers gave stands once. */
export function describeAttempts(attempts: readonly Attempt[], picker: ServerPicker): string {
  const { list } = picker.failover;
  const labelsByMessage = new Map<string, string[]>();
  const withoutMessage: string[] = [];
  const said = (label: string, message: string) => {
    if (message === "silent") withoutMessage.push(`${label}: silent`);
    else labelsByMessage.set(message, [...(labelsByMessage.get(message) ?? []), label]);
  };
  for (const { link, failure } of attempts) {
    said(link.label, failure?.error.message ?? "silent");
  }
  for (const link of list.links) {
    if (attempts.some((attempt) => attempt.link === link)) continue;
    const why = picker.lastFailureOf(link);
    const missesRollCall = attempts.length === 0 && link.heardAtMs === -Infinity;
    if (missesRollCall) said(link.label, why ?? "silent");
    else if (why) said(`${link.label} (just before)`, why);
    else withoutMessage.push(`${link.label}: not asked`);
  }
  for (const { label, failure } of list.unresolved()) said(label, failure);
  const lines = [...labelsByMessage].map(([message, labels]) => `${labels.join(", ")}: ${message}`);
  return [...lines, ...withoutMessage].join("; ");
}

export function hasFirmRefusal(attempts: readonly Attempt[]): boolean {
  return attempts.some(({ failure }) => failure && isFirm(failure.error));
}

/** One error for all the attempts, with the reason of the one that tells the most. */
export function errorOfAttempts(attempts: readonly Attempt[], picker: ServerPicker): TicketdError {
  const errors = attempts.flatMap(({ failure }) => failure?.error ?? []);
  const chief = errors.toSorted((a, b) => weightOf(a) - weightOf(b)).at(-1);
  const alike = errors.filter(({ message }) => message === chief?.message);
  const unanimous = alike.length === picker.failover.list.links.length;
  if (chief && isFirm(chief) && unanimous) return chief;
  return new TicketdError(
    chief?.reason ?? "NO_SERVER",
    `no server could serve the call: ${describeAttempts(attempts, picker)}`,
    { code: chief && weightOf(chief) > 0 ? chief.code : Code.UNAVAILABLE, cause: chief },
  );
}
