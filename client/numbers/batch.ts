// Numbers a list of documents of any length, in its order.
import type { AssignRequest } from "../../proto/index.js";
import { inRequests } from "../batching/request-size.js";
import { TicketdError } from "../common/errors.js";
import { checkName } from "../common/limits.js";
import { setTimeout } from "../common/real-time.js";
import { ASSIGN, type Assignment } from "./items.js";
import { type AssignOptions, assignRequestOf } from "./ledger.js";

export type AssignOutcome = Assignment | TicketdError;

/** So that a quota is spent in batches. An abort is noticed after the longest. */
const QUOTA_WAIT_MS = { least: 250, most: 1000 };
/** The later documents would only wait as long, and fail as well. */
const ENDS_THE_LIST: readonly string[] = ["NO_SERVER", "TIMEOUT", "ABORTED", "CLOSED"];

export async function assignInOrder(
  sequence: string,
  documents: readonly AssignOptions[],
  assign: (request: AssignRequest) => Promise<Assignment>,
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
    while (part.length > 0) {
      let waitMs = 0;
      const sending = part.map(async ({ at, request }) => {
        const outcome = end ?? (await assign(request).catch((error: TicketdError) => error));
        outcomes[at] = outcome;
        if (!(outcome instanceof TicketdError)) return false;
        if (ENDS_THE_LIST.includes(outcome.reason)) end = outcome;
        if (outcome.reason !== "QUOTA_EXCEEDED") return false;
        waitMs = Math.max(waitMs, outcome.retryAfterMs ?? 0, QUOTA_WAIT_MS.least);
        return true;
      });
      const overQuota = await Promise.all(sending);
      part = part.filter((_, at) => overQuota[at]);
      if (waitMs) await new Promise((go) => setTimeout(go, Math.min(waitMs, QUOTA_WAIT_MS.most)));
    }
  }
  return outcomes;
}
