// Postgres errors are told apart by their SQLSTATE, since their text follows `lc_messages`.
import type pg from "pg";

const hasCode = (error: unknown, codes: readonly string[]) =>
  codes.includes((error as pg.DatabaseError | undefined)?.code ?? "");

/** The schema, a function or a table does not exist. */
export function isMissingObject(error: unknown): boolean {
  return hasCode(error, ["3F000", "42883", "42P01"]);
}

/** A wrong role, password or database, or a missing right: waiting will not mend it. */
export function isAccessRefused(error: unknown): boolean {
  return hasCode(error, ["28000", "28P01", "3D000", "42501"]);
}

export function isReadOnly(error: unknown): boolean {
  return hasCode(error, ["25006"]);
}

/** The backend is ending: Postgres is shutting down, or a pooler has lost its own connection. */
export function isDisconnection({ code = "" }: pg.DatabaseError): boolean {
  return code.startsWith("08") || code.startsWith("57P");
}
