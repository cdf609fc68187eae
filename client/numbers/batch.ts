// Numbers a list of documents of any length, in its order.
import type { AssignRequest } from "../../proto/index.js";
import { mayServeElsewhere } from "../batching/item-batcher.js";
import { inRequests } from "../batching/request-size.js";
import { TicketdError } from "../common/errors.js";
import { checkName } from "../common/limits.js";
import { performance, setTimeout } from "../common/real-time.js";
import { ASSIGN, type Assignment } from "./items.js";
import { type AssignOptions, assignRequestOf } from "./ledger.js";

export type AssignOutcome = Assignment | TicketdError;

/** So that a quota is spent in batches. An abort is noticed after the longest. */
const PAUSE_MS = { least: 250, most: 1000 };
/** The later documents would only wait as long, and fail as well. */
const ENDS_THE_LIST: readonly string[] = ["NO_SERVER", "TIMEOUT", "ABORTED", "CLOSED"];

/** It asks again while the servers are unwell, until no document has been served for `timeoutMs`. */
export async function assignInOrder(
  sequence: string,
  documents: readonly AssignOptions[],
  assign: (request: AssignRequest) => Promise<Assignment>,
  timeoutMs: number,
): Promise<AssignOutcome[]> {
  checkName(sequence);
  const outcomes = new Array<AssignOutcome>(documents.length);
  const items = documents.flatMap((document, at) => {
    try {
      return [{ at, request: assignRequestOf(sequence, document) }];
    } catch (error) {
      outcomes[at] = error as TicketdError;
      return [];
    }
  });
  let end: TicketdError | undefined;
  for (let part of inRequests(items, ({ request }) => ASSIGN.bytesOf(request))) {
    for (let servedMs = performance.now(); part.length > 0;) {
      const results = await Promise.all(
        part.map(
          async ({ request }) => end ?? assign(request).catch((e: unknown) => e as TicketdError),
        ),
      );
      for (const [index, { at }] of part.entries()) outcomes[at] = results[index] as AssignOutcome;
      const errors = results.filter((result) => result instanceof TicketdError);
      const outages = errors.filter(mayServeElsewhere);
      if (outages.length < part.length) servedMs = performance.now();
      end ??= errors.find(({ reason }) => ENDS_THE_LIST.includes(reason));
      if (performance.now() - servedMs >= timeoutMs) end ??= outages[0];
      part = end ? [] : part.filter((_, index) => isWorthAskingAgain(results[index]));
      const waitMs = Math.max(PAUSE_MS.least, ...errors.map((error) => error.retryAfterMs ?? 0));
      if (part[0]) await new Promise((go) => setTimeout(go, Math.min(waitMs, PAUSE_MS.most)));
    }
  }
  return outcomes;
}

const isWorthAskingAgain = (outcome: AssignOutcome | undefined) =>
  outcome instanceof TicketdError &&
  (outcome.reason === "QUOTA_EXCEEDED" || mayServeElsewhere(outcome));
