import { closest, distance } from "fastest-levenshtein";
import { TicketdError } from "../../../client/common/errors.js";
import type { Client } from "../../../client/index.js";
import { type ConnectFlags, withClient } from "./connect.js";

/** Two letters swapped count as two edits. */
const MAX_EDITS = 2;

/**
 * As `withClient`, for work on one sequence. A name that is nearly another's is more likely mistyped
 * than new, and creating it would be for good.
 */
export function withSequence<T>(
  name: string,
  flags: ConnectFlags,
  work: (client: Client) => Promise<T>,
): Promise<T> {
  return withClient(flags, (client) =>
    work(client).catch(async (cause: unknown) => {
      if (!(cause instanceof TicketdError) || cause.reason !== "UNKNOWN_SEQUENCE") throw cause;
      const sequences = await client.admin.listSequences().catch(() => []);
      const nearest =
        sequences.length > 0 &&
        closest(
          name,
          sequences.map((sequence) => sequence.name),
        );
      if (!nearest || distance(name, nearest) > Math.min(MAX_EDITS, name.length / 2)) throw cause;
      throw new TicketdError(
        cause.reason,
        `there is no sequence "${name}": did you mean ${nearest}?`,
        { cause },
      );
    }),
  );
}
