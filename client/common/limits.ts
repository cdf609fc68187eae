import { quote, TicketdError } from "./errors.js";

export const MAX_ID = 2n ** 63n - 1n;
/** The most IDs in one `NextBatch` request. */
export const MAX_BATCH_COUNT = 100_000;
/** The most IDs in one `StreamBlocks` request. */
export const MAX_BLOCKS_COUNT = 1_000_000;
/** The most keys, texts or rows in one request. */
export const MAX_ITEMS = 1000;
/** The largest request, as encoded. */
export const MAX_REQUEST_BYTES = 256 * 1024;
export const MAX_KEY_BYTES = 255;
export const MAX_SCOPE_BYTES = 128;
export const DEFAULT_ADDRESS = "127.0.0.1:50051";
export const DEFAULT_SEQUENCE = "default";

const NAME = /^[a-z0-9][a-z0-9._-]{0,63}$/;

export function isName(name: unknown): name is string {
  return typeof name === "string" && NAME.test(name);
}

/** What can travel in an `authorization` header as it is. */
export function isToken(token: string): boolean {
  return /^[\x21-\x7e]{1,1024}$/.test(token);
}

/** Names are not tidied on the caller's behalf: two spellings must never share an ID space unseen. */
export function checkName(name: unknown, field = "sequence"): void {
  if (isName(name)) return;
  const text = typeof name === "string" ? name : "";
  const tidied = text.trim().toLowerCase();
  throw new TicketdError(
    "INVALID_NAME",
    `${field} must be 1 to 64 characters of a-z, 0-9, ".", "_" and "-", starting with a letter or ` +
      `digit; got ${typeof name === "string" ? quote(name) : typeof name}` +
      (isName(tidied) ? `. Did you mean "${tidied}"?` : ""),
  );
}

export function checkCount(count: number, max: number): void {
  if (Number.isInteger(count) && count >= 1 && count <= max) return;
  throw new TicketdError(
    "INVALID_COUNT",
    `count must be a whole number from 1 to ${max}; got ${count}`,
  );
}

/** A number is refused, since above 2^53 it has lost digits before it gets here. */
export function checkId(id: unknown, max: bigint, field = "an ID"): void {
  if (typeof id !== "bigint") {
    throw new TicketdError("INVALID_ID", `${field} must be a bigint; got a ${typeof id}`);
  }
  if (id < 0n || id > max) {
    throw new TicketdError("INVALID_ID", `${field} must be from 0 to ${max} here; got ${id}`);
  }
}

/** Bad UTF-8 and half a surrogate pair arrive as U+FFFD, so two keys could arrive as the same. */
const NOT_TEXT = /[\p{Cc}\p{Cs}\uFFFD]/u;

function checkText(field: string, text: unknown, minBytes: number, maxBytes: number): void {
  let got = `a ${typeof text}`;
  if (typeof text === "string") {
    const bytes = Buffer.byteLength(text);
    const fits = bytes >= minBytes && bytes <= maxBytes;
    if (fits && !NOT_TEXT.test(text)) return;
    got = fits ? quote(text) : `${bytes} bytes`;
  }
  throw new TicketdError(
    "INVALID_ARGUMENT",
    `${field} must be text of ${minBytes} to ${maxBytes} bytes in UTF-8, with no control ` +
      `characters and no U+FFFD; got ${text === undefined ? "none" : got}`,
  );
}

/** Keys and scopes are taken to the letter. */
export function checkKey(key: unknown, field = "key"): void {
  checkText(field, key, 1, MAX_KEY_BYTES);
}

export function checkScope(scope: unknown, field = "scope"): void {
  checkText(field, scope, 0, MAX_SCOPE_BYTES);
}
