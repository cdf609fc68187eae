// A browser lets any page post to a server on its own machine or network, where often no token is asked.
import type { IncomingHttpHeaders } from "node:http";
import { quote } from "../../../client/common/errors.js";
import { type HttpError, refusal } from "./failures.js";

/** Hosts that nobody can point at this machine by DNS. */
const LOCAL_HOST = /^([\d.]+|\[[\da-f:.]+\]|([\w-]+\.)*localhost\.?)(:\d*)?$/i;

export function webPageRefusal(
  { origin, host }: IncomingHttpHeaders,
  localNamesOnly: boolean,
): HttpError | undefined {
  // Browsers send it with every POST, and a page cannot take it out.
  if (origin !== undefined) {
    return refusal(
      "WEB_PAGE_REFUSED",
      "a request with an Origin header comes from a web page, which may not call. Call from a backend",
    );
  }
  // DNS rebinding: a page has its own name resolve to 127.0.0.1, and so becomes the same origin.
  if (localNamesOnly && host !== undefined && !LOCAL_HOST.test(host)) {
    return refusal(
      "WEB_PAGE_REFUSED",
      `this port is on loopback, and answers only to localhost or an IP address; got the Host ` +
        `${quote(host)}. Use 127.0.0.1, or have your reverse proxy send that as the Host`,
    );
  }
  return undefined;
}
