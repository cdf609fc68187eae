// What the plain routes read from a request: PATH/NAME?a=1&b=2, with no body.
import type { IncomingMessage } from "node:http";
import { unescape } from "node:querystring";
import { quote, TicketdError } from "../../../client/common/errors.js";

export interface PlainRequest {
  readonly sequence: string;
  readonly parameters: Partial<Record<string, string>>;
}

const invalid = (message: string) => new TicketdError("INVALID_ARGUMENT", message);

export function isUnder(path: string, url: string): boolean {
  return url.startsWith(path) && "/?".includes(url.charAt(path.length));
}

export function readPlainRequest(
  { url = "" }: IncomingMessage,
  body: Buffer,
  path: string,
  known: readonly string[],
): PlainRequest {
  // What is in a body would otherwise be ignored without a word. Some tools always send `{}`.
  if (body.length > 0 && !["", "{}"].includes(body.toString().trim())) {
    throw invalid(
      `this route takes no body. Put the options in the URL, as in ${path}/NAME?${known.join("=...&")}=...`,
    );
  }
  const queryAt = url.indexOf("?");
  let sequence = url.slice(path.length + 1, queryAt < 0 ? undefined : queryAt);
  if (sequence.endsWith("/")) sequence = sequence.slice(0, -1);
  if (sequence.includes("%")) sequence = unescape(sequence);
  const parameters: Record<string, string> = {};
  if (queryAt < 0) return { sequence, parameters };
  checkEncoded(url.slice(queryAt));
  for (const [typed, value] of new URLSearchParams(url.slice(queryAt))) {
    const key = typed.trim().toLowerCase();
    if (!known.includes(key))
      throw invalid(`the parameters are ${known.join(" and ")}; got ${quote(typed)}`);
    if (key in parameters) throw invalid(`${key} is given twice`);
    parameters[key] = value;
  }
  return { sequence, parameters };
}

/** `URLSearchParams` would turn two scopes that differ in a broken character into one. */
function checkEncoded(query: string): void {
  try {
    decodeURIComponent(query);
    if (/^[ -~]*$/.test(query)) return;
  } catch {
    // Refused below.
  }
  throw invalid("the URL must be percent-encoded UTF-8, such as caf%C3%A9 for café, and %25 for %");
}
