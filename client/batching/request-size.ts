import { MAX_ITEMS } from "../common/limits.js";

/** A quarter of the limit, and what servers of release 0.3.0 take during a rolling upgrade. */
const REQUEST_BYTES = 64 * 1024;
/** Room for a request's other fields, such as its sequence. */
const ENVELOPE_BYTES = 256;
/** An item's tag and length. */
const ITEM_BYTES = 3;

/** How many of the first items go into one request: at least one, and no more than `maxCount`. */
export function countThatFits<Item>(
  items: readonly Item[],
  bytesOf: (item: Item) => number,
  maxCount = MAX_ITEMS,
): number {
  let count = 0;
  let bytes = ENVELOPE_BYTES;
  for (const item of items) {
    bytes += ITEM_BYTES + bytesOf(item);
    if (count === maxCount || (count > 0 && bytes > REQUEST_BYTES)) break;
    count++;
  }
  return count;
}

/** Cuts a list into parts that each fit in a request. */
export function inRequests<Item>(
  items: readonly Item[],
  bytesOf: (item: Item) => number,
): Item[][] {
  const parts: Item[][] = [];
  for (let at = 0; at < items.length;) {
    const ahead = items.slice(at, at + MAX_ITEMS);
    const part = ahead.slice(0, countThatFits(ahead, bytesOf));
    parts.push(part);
    at += part.length;
  }
  return parts;
}
