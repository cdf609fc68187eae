import { TicketdError } from "../../../client/common/errors.js";
import { Code } from "../../../client/common/reasons.js";
import { nearest } from "../../../client/common/suggest.js";
import type { Client } from "../../../client/index.js";
import { type ConnectFlags, withClient } from "./connect.js";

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
      if (!(cause instanceof TicketdError)) throw cause;
      const isUnknown = cause.reason === "UNKNOWN_SEQUENCE";
      // A caller is not told whether a name outside its patterns exists.
      if (!isUnknown && cause.code !== Code.PERMISSION_DENIED) throw cause;
      const sequences = await client.admin.listSequences().catch(() => []);
      const meant = nearest(
        name,
        sequences.map((sequence) => sequence.name),
      );
      if (meant === undefined || meant === name) throw cause;
      const why = isUnknown ? "there is no sequence" : "this token may not use a sequence";
      throw new TicketdError(cause.reason, `${why} "${name}": did you mean ${meant}?`, { cause });
    }),
  );
}
