// A request's attempts at the servers, and how they are told to a caller.
import { TicketdError } from "../common/errors.js";
import { Code } from "../common/reasons.js";
import type { Cancel, Channel } from "./channel.js";
import type { Connection } from "./connection.js";
import type { ServerPicker } from "./server-picker.js";

export interface Attempt {
  readonly connection: Connection;
  readonly channel: Channel;
  readonly startedMs: number;
  /** Set while it awaits its answer. */
  cancel?: Cancel;
  /** An excused failure says nothing of the server, which may so be asked again. */
  failure?: { error: TicketdError; atMs: number; excused: boolean };
}

/** What has happened at each server so far. */
export function describeAttempts(attempts: readonly Attempt[], picker: ServerPicker): string {
  const { list } = picker.failover;
  const asked = attempts.map(
    ({ connection, failure }) => `${connection.label}: ${failure?.error.message ?? "silent"}`,
  );
  const others = list.connections
    .filter((connection) => !attempts.some((attempt) => attempt.connection === connection))
    .map((connection) => {
      const why = picker.lastFailureOf(connection);
      return `${connection.label}: not asked${why ? `, having failed just before (${why})` : ""}`;
    });
  const unresolved = list.unresolved().map(({ label, failure }) => `${label}: ${failure}`);
  return [...asked, ...others, ...unresolved].join("; ");
}

/** One error for all the attempts. A server's own reason says more than a failure to reach another. */
export function errorOfAttempts(attempts: readonly Attempt[], picker: ServerPicker): TicketdError {
  const errors = attempts.flatMap(({ failure }) => failure?.error ?? []);
  const answered = errors.findLast((error) => error.reason !== "NO_SERVER");
  return new TicketdError(
    answered?.reason ?? "NO_SERVER",
    `no server could serve the call: ${describeAttempts(attempts, picker)}`,
    { code: answered?.code ?? Code.UNAVAILABLE, cause: answered ?? errors.at(-1) },
  );
}
