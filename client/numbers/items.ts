// The calls that serve many keys or texts at once.
import {
  type AssignRequest,
  IdServiceService,
  type IdText,
  type ItemError,
  type NumberEntry,
  NumberServiceService,
} from "../../proto/index.js";
import type { BatcherOptions } from "../batching/calls.js";
import type { ItemMethod } from "../batching/item-batcher.js";
import { TicketdError } from "../common/errors.js";
import type { Reason } from "../common/reasons.js";

/** A key's entry in the ledger. */
export type Assignment = NumberEntry & { assignedAt: Date };

/** The most that an item's fields take in tags, lengths and numbers. */
const FIELD_BYTES = 16;

/** At least as much as an item with these texts takes in a request. */
export const bytesOfTexts = (...texts: (string | undefined)[]) =>
  texts.reduce((sum, text = "") => sum + Buffer.byteLength(text), FIELD_BYTES);

export function errorOfItem(error: ItemError | undefined): TicketdError {
  if (!error) return new TicketdError("INTERNAL", "its answer has no result for an item");
  const { code, reason, message, retryAfterMs } = error;
  return new TicketdError(reason as Reason, message, { code, retryAfterMs });
}

export const ASSIGN: ItemMethod<AssignRequest, Assignment> = {
  name: "assign",
  bytesOf: ({ sequence, scope, key, date }) => bytesOfTexts(sequence, scope, key, date),
  requestFor(requests, timeoutMs) {
    const { path, requestSerialize, responseDeserialize } = NumberServiceService.assignBatch;
    const decode = (bytes: Buffer) =>
      responseDeserialize(bytes).results.map(
        ({ entry, error }) => (entry as Assignment | undefined) ?? errorOfItem(error),
      );
    return { path, bytes: requestSerialize({ requests, timeoutMs }), decode };
  },
};

export const nextTextOf = ({ sequence, picker }: BatcherOptions): ItemMethod<null, IdText> => ({
  name: "nextText",
  bytesOf: () => 0,
  requestFor({ length: count }, timeoutMs) {
    const { path, requestSerialize, responseDeserialize } = IdServiceService.nextText;
    const decode = (bytes: Buffer) => {
      const { ids, ordered } = responseDeserialize(bytes);
      picker.learn(ordered);
      return ids;
    };
    return { path, bytes: requestSerialize({ sequence, count, timeoutMs }), decode };
  },
});
