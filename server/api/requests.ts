// What several calls read from their requests: lists and pages.
import * as v from "valibot";
import { TicketdError } from "../../client/common/errors.js";
import { MAX_ITEMS } from "../../client/common/limits.js";
import type { Place } from "../core/protocol/ledger.js";

const DEFAULT_PAGE_SIZE = 100;

export function checkItems(items: readonly unknown[], field: string, min = 1): void {
  if (items.length >= min && items.length <= MAX_ITEMS) return;
  throw new TicketdError(
    "INVALID_COUNT",
    `${field} must have ${min} to ${MAX_ITEMS} items; got ${items.length}`,
  );
}

export function pageSizeOf(asked: number): number {
  if (asked >= 0) return Math.min(asked || DEFAULT_PAGE_SIZE, MAX_ITEMS);
  throw new TicketdError(
    "INVALID_ARGUMENT",
    `page_size must be from 0 to ${MAX_ITEMS}; got ${asked}`,
  );
}

export const badPageToken = () =>
  new TicketdError(
    "INVALID_ARGUMENT",
    "page_token must be empty, or the next_page_token of the page before",
  );

const PLACE = v.pipe(
  v.string(),
  v.parseJson(),
  v.tuple([v.pipe(v.string(), v.excludes("\0")), v.string(), v.pipe(v.string(), v.digits())]),
);

/** The last page has an empty token, as the first has. */
export function tokenOf(place: Place | undefined): string {
  if (!place) return "";
  const { scope, period, number } = place;
  return Buffer.from(JSON.stringify([scope, period, String(number)])).toString("base64url");
}

export function placeOf(token: string): Place | undefined {
  if (token === "") return undefined;
  const { success, output } = v.safeParse(PLACE, Buffer.from(token, "base64url").toString());
  if (!success) throw badPageToken();
  const [scope, period, number] = output;
  return { scope, period, number: BigInt(number) };
}
