// Writing and reading IDs in their sequence's template, on a server.
import { IdServiceService, type ScopedId } from "../../proto/index.js";
import { type CallOptions, callOptionsIn } from "../batching/pending-call.js";
import { inRequests } from "../batching/request-size.js";
import type { UnaryCalls } from "../batching/calls.js";
import type { ParsedText } from "../codec/template/template.js";
import { TicketdError } from "../common/errors.js";
import { checkId, checkName, checkScope, MAX_ID } from "../common/limits.js";
import { checkKeys } from "../common/option-checks.js";
import { bytesOfTexts, errorOfItem } from "./items.js";

/** Far above the longest text of any template. */
const MAX_TEXT_LENGTH = 4096;

export interface ParseOptions extends CallOptions {
  /** The text's scope, where its template does not show it. */
  scope?: string;
}

function scopedIdOf(given: bigint | ScopedId): ScopedId {
  const scoped = Object(given) === given ? (given as ScopedId) : { id: given as bigint };
  checkKeys(scoped, ["id", "scope", "period", "date"]);
  checkId(scoped.id, MAX_ID);
  if (scoped.scope !== undefined) checkScope(scoped.scope);
  return scoped;
}

export async function toTexts(
  calls: UnaryCalls,
  sequence: string,
  given: readonly (bigint | ScopedId)[],
  options: CallOptions | undefined,
): Promise<string[]> {
  checkName(sequence);
  const texts: string[] = [];
  const bytesOf = ({ scope, period, date }: ScopedId) => bytesOfTexts(scope, period, date);
  for (const ids of inRequests(given.map(scopedIdOf), bytesOf)) {
    texts.push(...(await calls.call(IdServiceService.toText, { sequence, ids }, options)).texts);
  }
  return texts;
}

export async function parseText(
  calls: UnaryCalls,
  sequence: string,
  text: string,
  options: ParseOptions | undefined,
): Promise<ParsedText> {
  checkName(sequence);
  if (typeof text !== "string" || text.length > MAX_TEXT_LENGTH) {
    throw new TicketdError("INVALID_ID", `give text of at most ${MAX_TEXT_LENGTH} characters`);
  }
  if (options?.scope !== undefined) checkScope(options.scope);
  const request = { sequence, texts: [text], scope: options?.scope };
  const within = callOptionsIn(options, "scope");
  const [result] = (await calls.call(IdServiceService.parseText, request, within)).results;
  if (!result?.parsed) throw errorOfItem(result?.error);
  const { id, scope = "", period, date } = result.parsed;
  return { id, scope, period, ...(date && { date }) };
}
