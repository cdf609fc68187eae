// What callers give to the calls on a gapless sequence's ledger.
import type { AssignRequest, FindNumberRequest } from "../../proto/index.js";
import { quote, TicketdError } from "../common/errors.js";
import { checkId, checkKey, checkName, checkScope, MAX_ID } from "../common/limits.js";
import { checkKeys } from "../common/option-checks.js";

/** A scope, and a day of a period such as "2026-03-31". */
export interface LedgerPlace {
  scope?: string;
  date?: string;
}

/** The key is the document's own identity, such as its primary key. */
export interface AssignOptions extends LedgerPlace {
  key: string;
}

export type NumberQuery = LedgerPlace &
  ({ key: string; number?: undefined } | { number: bigint; key?: undefined });

export interface LedgerPage extends LedgerPlace {
  /** Default and at most 1,000. */
  pageSize?: number;
  /** The `nextPageToken` of the page before. */
  pageToken?: string;
}

/** `own` names the other fields. A misspelt scope would be taken for the empty one, for good. */
export function checkPlace(place: LedgerPlace | null | undefined, ...own: string[]): void {
  if (!place || typeof place !== "object") {
    const fields = [...own, "scope", "date"].join(", ");
    throw new TicketdError("INVALID_ARGUMENT", `give { ${fields} }`);
  }
  checkKeys(place, [...own, "scope", "date"]);
  const { scope, date } = place;
  if (scope !== undefined) checkScope(scope);
  // A Date is an instant, and is of different days in different zones. The server knows the calendar.
  if (date === undefined || (typeof date === "string" && /^\d{4}-\d\d-\d\d$/.test(date))) return;
  throw new TicketdError(
    "INVALID_ARGUMENT",
    `date must be text such as "2026-03-31"; got ${typeof date === "string" ? quote(date) : "no text"}`,
  );
}

export function assignRequestOf(sequence: string, document: AssignOptions): AssignRequest {
  checkName(sequence);
  checkPlace(document, "key");
  checkKey(document.key);
  return { sequence, ...document };
}

export function findRequestOf(sequence: string, query: NumberQuery): FindNumberRequest {
  checkName(sequence);
  checkPlace(query, "key", "number");
  const { key, number } = query;
  if ((key === undefined) === (number === undefined)) {
    throw new TicketdError("INVALID_ARGUMENT", "give either a key or a number");
  }
  if (number === undefined) checkKey(key);
  else checkId(number, MAX_ID, "number");
  return { sequence, ...query };
}
