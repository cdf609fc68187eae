// Checks that several calls make of their requests.
import { TicketdError } from "../../client/common/errors.js";
import { MAX_ITEMS } from "../../client/common/limits.js";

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
